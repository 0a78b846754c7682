/* Plain loops over three buffers of `size` bytes each. KERNEL is empty but for target_clones. */
#include <stddef.h>
#include <stdint.h>

#ifndef KERNEL
#define KERNEL
#endif
#define DEFINE(name, Out, In) \
  KERNEL long name(Out *restrict out, const In *restrict a, const In *restrict b, size_t size)
#define EACH(i, from, to) for (size_t i = from; i < (to); i++)
#define COUNT (size / sizeof *a)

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
