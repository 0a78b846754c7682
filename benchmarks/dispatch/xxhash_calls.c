#include "xxhash.h"

long xxh3(void *out, const void *in, const void *unused, size_t size) { return XXH3_64bits(in, size); }
