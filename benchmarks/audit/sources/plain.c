/* No check of the CPU at all. */
#define NAME(name) name
#define ATTRIBUTES
#include "kernels.h"
