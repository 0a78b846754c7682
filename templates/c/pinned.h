/* This stands in for <immintrin.h> in a source whose library is pinned to the baseline's alignment.
   Eigen still loads whole vectors from its scratch memory as if that were aligned to them. The
   unaligned instructions give the same results, and are as fast where the memory is aligned. */
#pragma once
#pragma GCC diagnostic push
#if __GNUC__ == 12 && !defined __clang__
/* GCC 12.2 warns of its own AVX-512 intrinsics wherever Eigen uses them. */
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include_next <immintrin.h>
#pragma GCC diagnostic pop

#define _mm256_load_ps _mm256_loadu_ps
#define _mm256_load_pd _mm256_loadu_pd
#define _mm256_load_si256 _mm256_loadu_si256
#define _mm256_store_ps _mm256_storeu_ps
#define _mm256_store_pd _mm256_storeu_pd
#define _mm256_store_si256 _mm256_storeu_si256
#define _mm512_load_ps _mm512_loadu_ps
#define _mm512_load_pd _mm512_loadu_pd
#define _mm512_load_si512 _mm512_loadu_si512
#define _mm512_load_epi32 _mm512_loadu_si512
#define _mm512_load_epi64 _mm512_loadu_si512
#define _mm512_store_ps _mm512_storeu_ps
#define _mm512_store_pd _mm512_storeu_pd
#define _mm512_store_si512 _mm512_storeu_si512
#define _mm512_store_epi32 _mm512_storeu_si512
#define _mm512_store_epi64 _mm512_storeu_si512
#ifdef __AVX512FP16__
#define _mm256_load_ph _mm256_loadu_ph
#define _mm256_store_ph _mm256_storeu_ph
#define _mm512_load_ph _mm512_loadu_ph
#define _mm512_store_ph _mm512_storeu_ph
#endif

/* Large matrix products are a sixth faster on aligned scratch blocks. In this source, malloc aligns
   large blocks; they go to free and realloc as any others. */
#if defined __cplusplus && defined __linux__
#pragma redefine_extname malloc archflags_aligned_malloc
extern "C" {
void *archflags_memalign(__SIZE_TYPE__, __SIZE_TYPE__) __asm__("memalign")
    __attribute__((visibility("default")));
__attribute__((used, visibility("hidden"))) inline void *archflags_aligned_malloc(__SIZE_TYPE__ size) {
  return archflags_memalign(size < 4096 ? 16 : 64, size);
}
}
#endif
