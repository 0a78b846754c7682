#include <stdio.h>
#include <time.h>

#include "search.h"

enum { COUNT = 500 };
static uint64_t fingerprints[COUNT * WORDS];

int main(void) {
  uint64_t state = 1;
  for (size_t i = 0; i < COUNT * WORDS; i++)
    fingerprints[i] = state = state * 6364136223846793005u + 1442695040888963407u;

  clock_t start = clock();
  int found = 0;
  for (size_t i = 0; i < COUNT; i++)
    found += nearest(&fingerprints[i * WORDS], fingerprints, COUNT) == i;
  printf("found %d of %d in %.1f ms\n", found, COUNT, 1e3 * (clock() - start) / CLOCKS_PER_SEC);
  return found != COUNT;
}
