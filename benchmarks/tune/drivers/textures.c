/* program SEED: stb's DXT texture compressor. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define STB_DXT_IMPLEMENTATION
#include "stb_dxt.h"

int main(int argc, char **argv) {
  static unsigned char blocks[4096][64];
  unsigned state = atoi(argv[1]), sum = 0;
  for (int i = 0; i < 4096 * 64; i++)
    blocks[i / 64][i % 64] = i / 64 * (i % 4 + 1) + ((state = state * 1664525 + 1013904223) >> 27);
  for (int i = 0; i < 300000; i++) {
    unsigned char packed[16];
    stb_compress_dxt_block(packed, blocks[i % 4096], 1, STB_DXT_HIGHQUAL);
    sum = sum * 31 + packed[i % 16];
  }
  printf("%x\n", sum);
}
