/* What a dispatched object needs at run time: the choice of tier, and the pattern of its stubs. */

@cpu@
/* 0 until the first call, then 1 for the baseline, and one more for each better tier. Objects
   with the same tiers share it. */
__attribute__((weak, visibility("hidden"))) unsigned char archflags_chosen_@id@;

__attribute__((used)) static void archflags_choose(void) {
  int tier = archflags_best_tier();
  /* Of several threads, the first decides. */
  __sync_bool_compare_and_swap(&archflags_chosen_@id@, 0, tier < 0 ? 1 : @count@ - tier);
}

__attribute__((used)) static void archflags_nothing(void) {}

__attribute__((used)) static void archflags_absent(void) {
  static const char text[] = "archflags: called a function that this CPU's tier does not define\n";
  archflags_say(text, sizeof text - 1);
  __asm__ __volatile__("syscall" : : "a"(231), "D"(1)); /* exit_group */
}

__asm__(
    /* A stub changes only the flags, so it needs no signature. The first compare settles two
       tiers. The others test for equality: another thread may choose between two of them. */
    ".pushsection .text.archflags_stub, \"ax\", @progbits\n"
    ".balign 32\n"
    "  endbr64\n"
    "1:\n"
    ".irp rank, @ranks@\n"
    "  .if \\rank == @count@\n"
    "    cmpb $\\rank - 1, archflags_chosen_@id@(%rip)\n"
    "    ja archflags_rank_\\rank\n"
    "  .else\n"
    "    .if \\rank < @count@ - 1; cmpb $\\rank, archflags_chosen_@id@(%rip); .endif\n"
    "    je archflags_rank_\\rank\n"
    "  .endif\n"
    ".endr\n"
    "  call archflags_resolve\n"
    "  jmp 1b\n"
    ".popsection\n"

    /* The caller's arguments are in these registers. archflags_choose touches no vector one. */
    ".pushsection .text\n"
    ".type archflags_resolve, @function\n"
    "archflags_resolve:\n"
    ".irp register, rbp, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11; push %\\register; .endr\n"
    "  mov %rsp, %rbp\n"
    "  and $-16, %rsp\n"
    "  call archflags_choose\n"
    "  mov %rbp, %rsp\n"
    ".irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax, rbp; pop %\\register; .endr\n"
    "  ret\n"
    ".size archflags_resolve, . - archflags_resolve\n"
    ".popsection\n");
