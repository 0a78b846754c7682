/* Each kernel twice: as the flags of the build have it, and for AVX2. */
#define NAME(name) slow_##name
#define ATTRIBUTES static
#include "kernels.h"
#undef NAME
#undef ATTRIBUTES
#define NAME(name) fast_##name
#define ATTRIBUTES static __attribute__((target("avx2")))
#include "kernels.h"
