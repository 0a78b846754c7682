/* race FUNCTION BYTES LIBRARY...: each library's best CPU time for one call, in ns.
   The buffers hold floats near 1. The libraries take turns. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef long kernel(void *, const void *, const void *, size_t);

static double seconds(kernel *call, char *memory, size_t size, long repeats) {
  struct timespec start, end;
  /* Buffers that are a whole number of pages apart would contend for the same cache sets. */
  size_t apart = size + 4096 + 1280;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
  for (long i = 0; i < repeats; i++) call(memory + 2 * apart, memory, memory + apart, size);
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
  return (end.tv_sec - start.tv_sec + 1e-9 * (end.tv_nsec - start.tv_nsec)) / repeats;
}

int main(int argc, char **argv) {
  size_t size = atol(argv[2]), total = 3 * size + 65536;
  int count = argc - 3;
  char *memory = aligned_alloc(4096, total);
  unsigned state = 1;
  for (size_t i = 0; i < total / 4; i++)
    ((float *)memory)[i] = 0.5f + (state = state * 1664525 + 1013904223) / 4294967296.0f;

  kernel *calls[count];
  double best[count];
  for (int i = 0; i < count; i++) {
    void *library = dlopen(argv[3 + i], RTLD_NOW);
    if (!library || !(calls[i] = (kernel *)dlsym(library, argv[1]))) return puts(dlerror()), 1;
    best[i] = seconds(calls[i], memory, size, 1);
  }
  long repeats = 1 + 2e-4 / seconds(calls[count - 1], memory, size, size > 1 << 16 ? 1 : 20);
  for (int round = 0; round < (size > 1 << 22 ? 5 : 60); round++)
    for (int i = 0; i < count; i++) {
      double took = seconds(calls[i], memory, size, repeats);
      if (took < best[i]) best[i] = took;
    }
  for (int i = 0; i < count; i++) printf("%.2f\n", best[i] * 1e9);
}
