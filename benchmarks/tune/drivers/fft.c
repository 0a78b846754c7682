/* program SIZE: KISS FFT's complex transform. */
#include "kiss_fft.h"

int main(int argc, char **argv) {
  static kiss_fft_cpx in[8192], out[8192];
  int size = atoi(argv[1]);
  for (int i = 0; i < size; i++) in[i].r = i % 17;
  kiss_fft_cfg plan = kiss_fft_alloc(size, 0, 0, 0);
  for (int round = 0; round < 9000000 / size; round++) kiss_fft(plan, in, out);
  printf("%a\n", out[1].r);
}
