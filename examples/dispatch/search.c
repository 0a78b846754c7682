/* Plain C. The compiler counts bits by table on a Core 2, with POPCNT on Hygon, and 512 at a time
   on a new server. */
#include "search.h"

size_t nearest(const uint64_t *query, const uint64_t *fingerprints, size_t count) {
  size_t best = 0;
  long fewest = 64 * WORDS + 1;
  for (size_t i = 0; i < count; i++) {
    long bits = 0;
    for (size_t word = 0; word < WORDS; word++)
      bits += __builtin_popcountll(query[word] ^ fingerprints[i * WORDS + word]);
    if (bits < fewest) fewest = bits, best = i;
  }
  return best;
}
