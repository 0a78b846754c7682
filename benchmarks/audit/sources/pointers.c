/* A constructor reads CPUID and sets pointers. */
#include <cpuid.h>

#include "twins.h"

typedef int kernel(const int *, int);
static kernel *to_largest = slow_largest, *to_bits = slow_bits, *to_mean = slow_mean;

__attribute__((constructor)) static void choose(void) {
    unsigned a, b, c, d;
    if (__get_cpuid_count(7, 0, &a, &b, &c, &d) && b & bit_AVX2)
        to_largest = fast_largest, to_bits = fast_bits, to_mean = fast_mean;
}

int largest(const int *values, int count) { return to_largest(values, count); }
int bits(const int *values, int count) { return to_bits(values, count); }
int mean(const int *values, int count) { return to_mean(values, count); }
