/* The compiler's own dispatch. Clang 14 exports no symbol for clones, hence the wrappers. */
#define NAME(name) cloned_##name
#define ATTRIBUTES __attribute__((target_clones("avx512f", "avx2", "default")))
#include "kernels.h"

int largest(const int *values, int count) { return cloned_largest(values, count); }
int bits(const int *values, int count) { return cloned_bits(values, count); }
int mean(const int *values, int count) { return cloned_mean(values, count); }
