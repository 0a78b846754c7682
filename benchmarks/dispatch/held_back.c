/* Kernels that played no part in choosing the tiers' flags or the recipes. */
#include "kernel.h"

DEFINE_ALIASED(triad, double, double) {
  EACH(i, 0, COUNT) out[i] = a[i] + 3.0 * b[i];
  return 0;
}

DEFINE_ALIASED(alpha_blend, uint8_t, uint8_t) {
  EACH(i, 0, COUNT) out[i] = (a[i] * 77 + b[i] * 178 + 127) / 255;
  return 0;
}

DEFINE_ALIASED(life, uint8_t, uint8_t) {
  EACH(i, 65, COUNT - 65) {
    int around = (a[i - 65] & 1) + (a[i - 64] & 1) + (a[i - 63] & 1) + (a[i - 1] & 1) +
                 (a[i + 1] & 1) + (a[i + 63] & 1) + (a[i + 64] & 1) + (a[i + 65] & 1);
    out[i] = (around == 3) | ((around == 2) & a[i]);
  }
  return 0;
}

DEFINE(exponential, float, float) {
  EACH(i, 0, COUNT) {
    float x = a[i] * 4.3f;
    int whole = (int)x;
    float r = x - whole;
    union { int32_t bits; float value; } power = {(whole + 127) << 23};
    out[i] = power.value * (1 + r * (0.693f + r * (0.240f + r * (0.0555f + r * 0.0096f))));
  }
  return 0;
}

DEFINE_ALIASED(nearest_centre, uint32_t, float) {
  EACH(i, 0, COUNT / 4) {
    float best = 1e30f;
    uint32_t found = 0;
    EACH(centre, 0, 8) {
      float distance = 0;
      EACH(k, 0, 4) distance += (a[4 * i + k] - b[4 * centre + k]) * (a[4 * i + k] - b[4 * centre + k]);
      if (distance < best) best = distance, found = centre;
    }
    out[i] = found;
  }
  return 0;
}

DEFINE_ALIASED(mix_audio, int16_t, int16_t) {
  EACH(i, 0, COUNT) {
    int mixed = (a[i] * 23000 + b[i] * 19000) >> 15;
    out[i] = mixed > 32767 ? 32767 : mixed < -32768 ? -32768 : mixed;
  }
  return 0;
}

DEFINE(transpose, float, float) {
  size_t rows = COUNT / 24;
  EACH(i, 0, rows) EACH(j, 0, 24) out[j * rows + i] = a[i * 24 + j];
  return 0;
}

DEFINE_ALIASED(prefix_sum, uint32_t, uint32_t) {
  uint32_t sum = 0;
  EACH(i, 0, COUNT) out[i] = sum += a[i];
  return sum;
}

DEFINE_ALIASED(butterflies, double, double) {
  size_t half = COUNT / 4;
  EACH(i, 0, half) {
    double re = a[half + i] * b[i] - a[3 * half + i] * b[half + i];
    double im = a[half + i] * b[half + i] + a[3 * half + i] * b[i];
    out[i] = a[i] + re, out[half + i] = a[i] - re;
    out[2 * half + i] = a[2 * half + i] + im, out[3 * half + i] = a[2 * half + i] - im;
  }
  return 0;
}

DEFINE_ALIASED(sobel, uint8_t, uint8_t) {
  EACH(i, 129, COUNT - 129) {
    int x = a[i - 127] + 2 * a[i + 1] + a[i + 129] - a[i - 129] - 2 * a[i - 1] - a[i + 127];
    int y = a[i + 127] + 2 * a[i + 128] + a[i + 129] - a[i - 129] - 2 * a[i - 128] - a[i - 127];
    out[i] = MIN(__builtin_abs(x) + __builtin_abs(y), 255);
  }
  return 0;
}

DEFINE(normalise, float, float) {
  EACH(i, 0, COUNT / 3) {
    float x = a[3 * i], y = a[3 * i + 1], z = a[3 * i + 2];
    float scale = 1 / sqrtf(x * x + y * y + z * z);
    out[3 * i] = x * scale, out[3 * i + 1] = y * scale, out[3 * i + 2] = z * scale;
  }
  return 0;
}

DEFINE(variance, void, uint16_t) {
  uint64_t sum = 0, squares = 0;
  EACH(i, 0, COUNT) sum += a[i], squares += (uint32_t)a[i] * a[i];
  return squares - sum * sum / (COUNT + 1);
}

DEFINE_ALIASED(upper_case, uint8_t, uint8_t) {
  EACH(i, 0, COUNT) out[i] = a[i] >= 'a' && a[i] <= 'z' ? a[i] - 32 : a[i];
  return 0;
}

DEFINE_ALIASED(matrix_vector, double, double) {
  size_t columns = COUNT / 16;
  EACH(j, 0, columns) out[j] = 0;
  EACH(i, 0, 16) EACH(j, 0, columns) out[j] += a[i * columns + j] * b[i];
  return 0;
}
