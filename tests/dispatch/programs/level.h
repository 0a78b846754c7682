#if defined __AVX512F__
#define LEVEL 4
#elif defined __AVX2__
#define LEVEL 3
#elif defined __SSE4_2__
#define LEVEL 2
#else
#define LEVEL 1
#endif

/* An instruction that every lower level dies on. It gives the level. */
static __inline __attribute__((always_inline)) int level(void) {
#if LEVEL == 4
  __asm__ __volatile__("kxorw %k0, %k0, %k0");
#elif LEVEL == 3
  __asm__ __volatile__("vpaddd %%ymm7, %%ymm7, %%ymm7; vzeroupper" ::: "xmm7");
#elif LEVEL == 2
  __asm__ __volatile__("pcmpgtq %%xmm7, %%xmm7" ::: "xmm7");
#else
  __asm__ __volatile__("");
#endif
  return LEVEL;
}

#define CHECK(fact) ((fact) ? 0 : (printf("line %d: %s\n", __LINE__, #fact), failures++))
