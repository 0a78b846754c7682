#include "stencil.h"

void diffuse(const float *restrict from, float *restrict to, int cells) {
  for (int i = 1; i < cells - 1; i++) to[i] = (from[i - 1] + 2 * from[i] + from[i + 1]) / 4;
}

const char *built_for(void) {
#if defined __AVX512F__
  return "AVX-512";
#elif defined __AVX2__
  return "AVX2";
#else
  return "SSE";
#endif
}
