#include <stddef.h>
#include <stdint.h>

enum { WORDS = 64 };

/* The index of the fingerprint that differs from the query in the fewest bits. */
size_t nearest(const uint64_t *query, const uint64_t *fingerprints, size_t count);
