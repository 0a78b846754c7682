/* program BYTES SEED: each kernel for its share of the time, and a checksum of what it made.
   kernels.inc lists them as RUN(name, bytes to get through). */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef long kernel(void *, const void *, const void *, size_t);

int main(int argc, char **argv) {
  size_t size = atol(argv[1]), apart = size + 4096 + 1280;
  unsigned state = atoi(argv[2]);
  char *memory = aligned_alloc(4096, 3 * apart + 4096), *out = memory + 2 * apart;
  for (size_t i = 0; i < apart / 2; i++)
    ((float *)memory)[i] = 0.5f + (state = state * 1664525 + 1013904223) / 4294967296.0f;
#define RUN(name, bytes)                                                          \
  {                                                                               \
    extern kernel name;                                                           \
    unsigned long sum = 0;                                                        \
    memset(out, 0, size);                                                         \
    for (long i = 0; i < bytes / size; i++) sum += name(out, memory, memory + apart, size); \
    for (size_t i = 0; i < size; i++) sum = sum * 31 + out[i];                    \
    printf(#name " %lx\n", sum);                                                  \
  }
#include "kernels.inc"
}
