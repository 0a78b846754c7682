/* A kernel is a plain loop over three buffers of `size` bytes each, at least 8 KiB.
   KERNEL is empty but for target_clones. */
#include <math.h>
#include <stddef.h>
#include <stdint.h>

#ifndef KERNEL
#define KERNEL
#endif
#define DEFINE(name, Out, In) \
  KERNEL long name(Out *restrict out, const In *restrict a, const In *restrict b, size_t size)
/* Most code does not say that its buffers are distinct. */
#define DEFINE_ALIASED(name, Out, In) KERNEL long name(Out *out, const In *a, const In *b, size_t size)
#define EACH(i, from, to) for (size_t i = from; i < (to); i++)
#define COUNT (size / sizeof *a)
#define MIN(x, y) ((x) < (y) ? (x) : (y))
