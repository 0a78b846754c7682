#include "lz4.h"

long compress(void *out, const void *in, const void *unused, size_t size) {
  return LZ4_compress_default(in, out, size, size);
}
