/* program RATIO: libsamplerate's sinc converter, from and to 16-bit stereo. */
#include <samplerate.h>
#include <stdio.h>
#include <stdlib.h>

enum { FRAMES = 300000 };
static short samples[4 * FRAMES];
static float in[2 * FRAMES], out[4 * FRAMES];

int main(int argc, char **argv) {
  for (int i = 0; i < 2 * FRAMES; i++) samples[i] = i * 37 % 2000 * 9 - 9000;
  src_short_to_float_array(samples, in, 2 * FRAMES);
  SRC_DATA data = {in, out, FRAMES, 2 * FRAMES, .src_ratio = atof(argv[1])};
  if (src_simple(&data, SRC_SINC_MEDIUM_QUALITY, 2)) return 1;
  src_float_to_short_array(out, samples, 2 * data.output_frames_gen);
  unsigned sum = 0;
  for (int i = 0; i < 2 * data.output_frames_gen; i++) sum = sum * 31 + samples[i];
  printf("%x\n", sum);
}
