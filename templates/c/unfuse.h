/* GCC 12 vectorises complex multiplies into vfmaddsub and vfmsubadd, even with -ffp-contract=off,
   and no flag stops it. These assembler macros take those instructions' place: they round the
   product first, and then let the instruction multiply it by one, which is exact. */
#if __GNUC__ == 12 && !defined __clang__ && !defined __ASSEMBLER__ && !defined __CUDACC__ \
    && (defined __FMA__ || defined __AVX512F__)
#pragma GCC system_header
#ifdef __AVX512F__
#define ARCHFLAGS_WHOLE "%zmm"
#else
#define ARCHFLAGS_WHOLE "%ymm"
#endif
__asm__(
".ifndef .Laf_one_ps\n"

/* Describe a word: is it a ymm or zmm register, masked or rounded, or based on rsp? */
".macro archflags_scan word\n"
"  .Laf_size = 0; .Laf_brace = 0; .Laf_rsp = 0; .Laf_place = 0; .Laf_bare = 0\n"
"  .irpc letter, \\word\n"
"    .ifc \"\\letter\",\"y\"; .Laf_size = 1; .endif\n"
"    .ifc \"\\letter\",\"z\"; .Laf_size = 2; .endif\n"
"    .ifc \"\\letter\",\"{\"; .Laf_brace = .Laf_place + 1; .endif\n"
"    .ifc \"\\letter\",\"(\"; .Laf_bare = (.Laf_place == 0); .endif\n"
"    .ifc \"\\letter\",\"%\"; .Laf_rsp = 4; .endif\n"
"    .ifc \"\\letter\",\"s\"; .Laf_rsp = .Laf_rsp | 2; .endif\n"
"    .ifc \"\\letter\",\"p\"; .Laf_rsp = .Laf_rsp | 1; .endif\n"
"    .Laf_place = .Laf_place + 1\n"
"  .endr\n"
".endm\n"

/* Run `op a, b, c` while rsp is 192 lower than the compiler thinks. */
".macro archflags_lowered op, b, c, a, rest:vararg\n"
"  archflags_scan \\a\n"
"  .if .Laf_rsp != 7; archflags_emit \\op, \\b, \\c, \\a, \\rest\n"
"  .elseif .Laf_bare; archflags_emit \\op, \\b, \\c, 192\\a, \\rest\n"
"  .else; archflags_emit \\op, \\b, \\c, 192+\\a, \\rest\n"
"  .endif\n"
".endm\n"

/* A {disp8} prefix changes no result, and gets past a macro to the instruction of its name. */
".macro archflags_emit op, b, c, a, rest:vararg\n"
"  .ifb \\rest; {disp8} \\op \\a, \\b, \\c; .else; {disp8} \\op \\a, \\rest, \\b, \\c; .endif\n"
".endm\n"

/* Borrow the register `spare`, and keep all of it (`whole`) below the red zone meanwhile. */
".macro archflags_borrow spare, whole, op, order, type, b, c, a:vararg\n"
"  lea -192(%rsp), %rsp\n"
"  vmovups \\whole, (%rsp)\n"
"  .if \\order == 213\n"
"    vmovups .Laf_one_\\type(%rip), \\spare\n"
"    vmul\\type \\b, \\c, \\c\n"
"    archflags_lowered \\op\\()213\\type, \\spare, \\c, \\a\n"
"  .else\n"
"    archflags_lowered vmul\\type, \\b, \\spare, \\a\n"
"    {disp8} \\op\\()231\\type .Laf_one_\\type(%rip), \\spare, \\c\n"
"  .endif\n"
"  vmovups (%rsp), \\whole\n"
"  lea 192(%rsp), %rsp\n"
".endm\n"

".macro archflags_find_spare op, order, type, b, c, a, rest:vararg\n"
"  archflags_scan \\c\n"
"  .Laf_found = 0; .Laf_width = .Laf_size\n"
"  .irp n, 15, 14, 13, 12\n"
"    .Laf_free = !.Laf_found\n"
"    .irp used, %xmm\\n, %ymm\\n, %zmm\\n\n"
"      .irp operand, \\b, \\c, \\a; .ifc \\used,\\operand; .Laf_free = 0; .endif; .endr\n"
"    .endr\n"
"    .if .Laf_free\n"
"      .Laf_found = 1\n"
"      .if .Laf_width == 0; archflags_borrow %xmm\\n, " ARCHFLAGS_WHOLE "\\n, \\op, \\order, \\type, \\b, \\c, \\a, \\rest\n"
"      .elseif .Laf_width == 1; archflags_borrow %ymm\\n, " ARCHFLAGS_WHOLE "\\n, \\op, \\order, \\type, \\b, \\c, \\a, \\rest\n"
"      .else; archflags_borrow %zmm\\n, %zmm\\n, \\op, \\order, \\type, \\b, \\c, \\a, \\rest\n"
"      .endif\n"
"    .endif\n"
"  .endr\n"
".endm\n"

/* 132 is c = c * a +- b, 213 is c = b * c +- a, and 231 is c = b * a +- c. Only intrinsics
   give a mask or a rounding mode, and those stay as they are. */
".macro archflags_unfuse op, order, type, b, c, a, rest:vararg\n"
"  archflags_scan \\c; .Laf_explicit = .Laf_brace\n"
"  archflags_scan \\a; .Laf_order = \\order\n"
"  .ifc \\order\\b,132\\c; .Laf_order = 231; .endif\n"
"  .ifc \\order\\a,213\\c; .Laf_order = 231; .endif\n"
"  .if .Laf_explicit || .Laf_brace == 1; archflags_emit \\op\\order\\type, \\b, \\c, \\a, \\rest\n"
"  .elseif .Laf_order == 132\n"
"    archflags_emit vmul\\type, \\c, \\c, \\a, \\rest\n"
"    {disp8} \\op\\order\\type .Laf_one_\\type(%rip), \\b, \\c\n"
"  .else; archflags_find_spare \\op, .Laf_order, \\type, \\b, \\c, \\a, \\rest\n"
"  .endif\n"
".endm\n"

/* Operands are split at every comma, so (%rax,%rbx,4) arrives in three pieces. */
".irp op, vfmaddsub, vfmsubadd; .irp order, 132, 213, 231; .irp type, ps, pd\n"
"  .macro \\op\\order\\type p1, p2, p3, p4, p5\n"
"    .ifb \\p4; archflags_unfuse \\op, \\order, \\type, \\p2, \\p3, \\p1\n"
"    .else; .ifb \\p5; archflags_unfuse \\op, \\order, \\type, \\p3, \\p4, \\p1, \\p2\n"
"    .else; archflags_unfuse \\op, \\order, \\type, \\p4, \\p5, \\p1, \\p2, \\p3\n"
"    .endif; .endif\n"
"  .endm\n"
".endr; .endr; .endr\n"

".pushsection .rodata.archflags_ones, \"a\"\n"
"  .balign 64\n"
"  .Laf_one_ps: .rept 16; .float 1; .endr\n"
"  .Laf_one_pd: .rept 8; .double 1; .endr\n"
".popsection\n"
".endif\n"
);
#endif
