/* At the baseline, Eigen takes its memory straight from malloc, so every tier must. But a tier's
   matrix products also count on malloc to align their scratch blocks to a whole vector register.
   In this source, malloc does. Its blocks go to free and realloc as any others. */
#if defined __cplusplus && !defined ARCHFLAGS_ALIGNED_MALLOC
#define ARCHFLAGS_ALIGNED_MALLOC
#pragma GCC system_header
#pragma redefine_extname malloc archflags_aligned_malloc
extern "C" {
void *archflags_memalign(__SIZE_TYPE__, __SIZE_TYPE__) __asm__("memalign")
    __attribute__((visibility("default")));
__attribute__((used, visibility("hidden"))) inline void *archflags_aligned_malloc(__SIZE_TYPE__ size) {
  /* A block that cannot hold a wide vector needs no more than malloc's own alignment. */
  return archflags_memalign(size < 32 ? 16 : @width@, size);
}
}
#endif
