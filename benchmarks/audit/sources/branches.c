/* A check at every call. */
#include "twins.h"

#define PICK(name)                                                          \
    int name(const int *values, int count) {                                \
        if (__builtin_cpu_supports("avx2")) return fast_##name(values, count); \
        return slow_##name(values, count);                                  \
    }
PICK(largest) PICK(bits) PICK(mean)
