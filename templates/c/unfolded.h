/* Clang runs simple constructors while it compiles, and stores what they leave in the variables.
   That can differ between tiers. From version 15, it stops at a constructor that it cannot run. */
#ifndef __ASSEMBLER__
__attribute__((constructor(101))) static void archflags_unfolded(void) { __asm__ __volatile__(""); }
#endif
