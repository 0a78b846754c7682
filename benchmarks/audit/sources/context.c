/* The answer of CPUID travels in a structure, as in zstd. */
#include <cpuid.h>

#include "twins.h"

struct context { int calls, has_avx2; };

__attribute__((noinline)) static void prepare(struct context *context) {
    unsigned a, b, c, d;
    context->calls = 0;
    context->has_avx2 = __get_cpuid_count(7, 0, &a, &b, &c, &d) && b & bit_AVX2;
}

#define PICK(name)                                                                        \
    __attribute__((noinline)) static int run_##name(struct context *c, const int *v, int n) { \
        c->calls++;                                                                       \
        return c->has_avx2 ? fast_##name(v, n) : slow_##name(v, n);                       \
    }                                                                                     \
    int name(const int *values, int count) {                                              \
        struct context context;                                                           \
        prepare(&context);                                                                \
        return run_##name(&context, values, count) + context.calls;                       \
    }
PICK(largest) PICK(bits) PICK(mean)
