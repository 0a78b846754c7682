#include <stdlib.h>
#include "kiss_fft.h"

int main(int count, char **words) {
  enum { SIZE = 4096 };
  static kiss_fft_cpx in[SIZE], out[SIZE];
  if (count < 2) return 0;
  kiss_fft_cfg plan = kiss_fft_alloc(SIZE, 0, NULL, NULL);
  for (int i = 0; i < SIZE; i++) in[i].r = i % 17;
  for (int round = atoi(words[1]); round; round--) kiss_fft(plan, in, out);
  return out[0].r <= 0;
}
