#include <stdlib.h>
#include "samplerate.h"

int main(int count, char **words) {
  enum { FRAMES = 44100 };
  static float in[2 * FRAMES], out[4 * FRAMES];
  if (count < 2) return 0;
  for (int i = 0; i < 2 * FRAMES; i++) in[i] = i % 100 / 100.f;
  SRC_DATA data = {in, out, FRAMES, 2 * FRAMES, .src_ratio = 48000. / FRAMES};
  for (int round = atoi(words[1]); round; round--)
    if (src_simple(&data, SRC_SINC_MEDIUM_QUALITY, 2)) return 1;
}
