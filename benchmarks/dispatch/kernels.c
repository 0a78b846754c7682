/* The kernels on which the tiers' flags and the recipes were chosen. */
#include "kernel.h"

DEFINE(saxpy, float, float) {
  EACH(i, 0, COUNT) out[i] = 1.5f * a[i] + b[i];
  return 0;
}

DEFINE(polynomial, float, float) {
  EACH(i, 0, COUNT) out[i] = (((0.04f * a[i] + 0.17f) * a[i] + 0.5f) * a[i] + 1) * a[i] + 1;
  return 0;
}

DEFINE(stencil, double, double) {
  EACH(i, 64, COUNT - 64) out[i] = 0.2 * (a[i - 64] + a[i - 1] + a[i] + a[i + 1] + a[i + 64]);
  return 0;
}

/* Rows of 64, times one 32 x 64 matrix. */
DEFINE(matrix_multiply, float, float) {
  EACH(row, 0, COUNT / 64) {
    EACH(j, 0, 64) out[row * 64 + j] = 0;
    EACH(k, 0, 32) EACH(j, 0, 64) out[row * 64 + j] += a[row * 64 + k] * b[k * 64 + j];
  }
  return 0;
}

DEFINE(complex_multiply, float, float) {
  EACH(i, 0, COUNT / 2) {
    out[2 * i] = a[2 * i] * b[2 * i] - a[2 * i + 1] * b[2 * i + 1];
    out[2 * i + 1] = a[2 * i] * b[2 * i + 1] + a[2 * i + 1] * b[2 * i];
  }
  return 0;
}

DEFINE(int8_dot, void, uint8_t) {
  int sum = 0;
  EACH(i, 0, COUNT) sum += a[i] * (int8_t)b[i];
  return sum;
}

DEFINE(hamming, void, uint64_t) {
  long sum = 0;
  EACH(i, 0, COUNT) sum += __builtin_popcountll(a[i] ^ b[i]);
  return sum;
}

DEFINE(absolute_differences, void, uint8_t) {
  int sum = 0;
  EACH(i, 0, COUNT) sum += __builtin_abs(a[i] - b[i]);
  return sum;
}

DEFINE(rgb_to_grey, uint8_t, uint8_t) {
  EACH(i, 0, COUNT / 3) out[i] = (77 * a[3 * i] + 150 * a[3 * i + 1] + 29 * a[3 * i + 2]) >> 8;
  return 0;
}

DEFINE(hash_mix, uint32_t, uint32_t) {
  EACH(i, 0, COUNT) {
    uint32_t h = (a[i] ^ a[i] >> 16) * 0x85ebca6b;
    h = (h ^ h >> 13) * 0xc2b2ae35;
    out[i] = h ^ h >> (b[i] & 15);
  }
  return 0;
}

DEFINE(quantise, int8_t, float) {
  EACH(i, 0, COUNT) {
    int q = (int)(a[i] * 100);
    out[i] = q < -127 ? -127 : q > 127 ? 127 : q;
  }
  return 0;
}

DEFINE(maximum, void, int32_t) {
  int32_t most = INT32_MIN;
  EACH(i, 0, COUNT) most = a[i] > most ? a[i] : most;
  return most;
}

DEFINE(table_lookup, int32_t, int32_t) {
  EACH(i, 0, COUNT) out[i] = b[a[i] & 1023] + a[i];
  return 0;
}

DEFINE(histogram, uint32_t, uint8_t) {
  EACH(i, 0, COUNT) out[a[i]]++;
  return 0;
}

DEFINE_ALIASED(horner, float, float) {
  EACH(i, 0, COUNT) {
    float t = a[i];
    out[i] = (((((((.1f * t + .2f) * t + .3f) * t + .4f) * t + .5f) * t + .6f) * t + .7f) * t + .8f) * t + .9f;
  }
  return 0;
}

DEFINE_ALIASED(fir, float, float) {
  EACH(i, 0, COUNT - 16) {
    float sum = 0;
    EACH(k, 0, 16) sum += a[i + k] * b[k];
    out[i] = sum;
  }
  return 0;
}

DEFINE_ALIASED(float_dot, float, float) {
  float sum = 0;
  EACH(i, 0, COUNT) sum += a[i] * b[i];
  *out = sum;
  return 0;
}

DEFINE_ALIASED(hypotenuse, float, float) {
  EACH(i, 0, COUNT) out[i] = sqrtf(a[i] * a[i] + b[i] * b[i]);
  return 0;
}

DEFINE_ALIASED(leaky_relu, float, float) {
  EACH(i, 0, COUNT) out[i] = a[i] > 1 ? a[i] - 1 : 0.1f * (a[i] - 1);
  return 0;
}

DEFINE(mandelbrot, uint32_t, float) {
  EACH(i, 0, COUNT / 16) {
    float x = 0, y = 0, re = a[i] - 1.5f, im = b[i] - 1;
    uint32_t steps = 0;
    for (; steps < 40 && x * x + y * y < 4; steps++) {
      float next = x * x - y * y + re;
      y = 2 * x * y + im, x = next;
    }
    out[i] = steps;
  }
  return 0;
}

DEFINE_ALIASED(box_blur, uint8_t, uint8_t) {
  EACH(i, 129, COUNT - 129) {
    int sum = 0;
    for (int y = -1; y <= 1; y++)
      for (int x = -1; x <= 1; x++) sum += a[i + 128 * y + x];
    out[i] = sum / 9;
  }
  return 0;
}

DEFINE(squared_distance, void, int16_t) {
  long sum = 0;
  EACH(i, 0, COUNT) sum += (long)(a[i] - b[i]) * (a[i] - b[i]);
  return sum;
}

DEFINE(count_characters, void, uint8_t) {
  long count = 0;
  EACH(i, 0, COUNT) count += (a[i] & 0xc0) != 0x80;
  return count;
}

DEFINE(adler, void, uint8_t) {
  uint32_t low = 1, high = 0;
  EACH(block, 0, COUNT / 1024) {
    EACH(i, 0, 1024) high += low += a[block * 1024 + i];
    low %= 65521, high %= 65521;
  }
  return high << 16 | low;
}

DEFINE_ALIASED(edit_distance, uint32_t, uint8_t) {
  EACH(j, 0, 65) out[j] = j;
  EACH(i, 0, COUNT / 64) {
    uint32_t diagonal = out[0]++;
    EACH(j, 1, 65) {
      uint32_t changed = diagonal + ((a[i] ^ b[j]) % 4 != 0);
      diagonal = out[j];
      out[j] = MIN(changed, MIN(out[j], out[j - 1]) + 1);
    }
  }
  return out[64];
}

DEFINE(sparse_rows, float, float) {
  const uint16_t *columns = (const uint16_t *)b;
  EACH(row, 0, COUNT / 16) {
    float sum = 0;
    EACH(k, row * 16, row * 16 + 5 + row % 11) sum += a[k] * a[columns[2 * k] % 2048];
    out[row] = sum;
  }
  return 0;
}

DEFINE_ALIASED(shortest_paths, uint32_t, uint32_t) {
  size_t n = 40 + size / 8192 % 4;
  EACH(i, 0, n * n) out[i] = a[i] % 1000;
  EACH(k, 0, n) EACH(i, 0, n) EACH(j, 0, n)
    out[i * n + j] = MIN(out[i * n + j], out[i * n + k] + out[k * n + j]);
  return 0;
}

DEFINE(forces, float, float) {
  size_t n = COUNT / 3;
  EACH(i, 0, 3 * n) out[i] = 0;
  EACH(j, 0, 4) EACH(i, 0, n) {
    float x = a[i] - b[j], y = a[n + i] - b[j + 4], z = a[2 * n + i] - b[j + 8];
    float square = x * x + y * y + z * z + 0.01f, scale = 1 / (square * sqrtf(square));
    out[i] += x * scale, out[n + i] += y * scale, out[2 * n + i] += z * scale;
  }
  return 0;
}
