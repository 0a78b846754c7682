/* GCC 12 vectorises complex multiplies into vfmaddsub and vfmsubadd, even with -ffp-contract=off,
   and no flag stops it. These assembler macros take those instructions' place: they round the
   product first, then use vaddsub, or let the instruction multiply by one, which is exact. */
#if __GNUC__ == 12 && !defined __clang__ && !defined __ASSEMBLER__ && !defined __CUDACC__ \
    && (defined __FMA__ || defined __AVX512F__)
#pragma GCC system_header
#ifdef __AVX512F__
#define ARCHFLAGS_WHOLE "%zmm"
#else
#define ARCHFLAGS_WHOLE "%ymm"
#endif

/* A register that is set aside makes this free, but link-time optimisation would forget it. */
#if !defined ARCHFLAGS_NO_LTO
#define ARCHFLAGS_SPARES "15, 14, 13, 12"
#define ARCHFLAGS_LOWERED "1"
#elif defined __AVX512VL__
register float archflags_spare __asm__("xmm31");
#define ARCHFLAGS_SPARES "31"
#define ARCHFLAGS_LOWERED "0"
#else
register float archflags_spare __asm__("xmm15");
#define ARCHFLAGS_SPARES "15"
#define ARCHFLAGS_LOWERED "0"
#endif

__asm__(
".ifndef .Laf_lowered\n"
".Laf_lowered = " ARCHFLAGS_LOWERED "\n"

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

/* Run `op a, b, c` though rsp may be 192 lower than the compiler thinks. */
".macro archflags_lowered op, b, c, a, rest:vararg\n"
"  archflags_scan \\a\n"
"  .if .Laf_rsp != 7 || !.Laf_lowered; archflags_emit \\op, \\b, \\c, \\a, \\rest\n"
"  .elseif .Laf_bare; archflags_emit \\op, \\b, \\c, 192\\a, \\rest\n"
"  .else; archflags_emit \\op, \\b, \\c, 192+\\a, \\rest\n"
"  .endif\n"
".endm\n"

/* A {disp8} prefix changes no result, and gets past a macro to the instruction of its name. */
".macro archflags_emit op, b, c, a, rest:vararg\n"
"  .ifb \\rest; {disp8} \\op \\a, \\b, \\c; .else; {disp8} \\op \\a, \\rest, \\b, \\c; .endif\n"
".endm\n"

/* c = product +- addend, which are b and c in some order. vaddsub has no AVX-512 form. */
".macro archflags_add op, order, type, b, c, product, addend\n"
"  .Laf_by_one = 0\n"
"  .irp register, \\b, \\c\n"
"    archflags_scan \\register; .Laf_by_one = .Laf_by_one || .Laf_size == 2\n"
"    .irp n, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31\n"
"      .irp high, %xmm\\n, %ymm\\n; .ifc \\high,\\register; .Laf_by_one = 1; .endif; .endr\n"
"    .endr\n"
"  .endr\n"
"  .ifc \\op,vfmsubadd; .Laf_by_one = 1; .endif\n"
"  .if .Laf_by_one; {disp8} \\op\\order\\type .Laf_one_\\type(%rip), \\b, \\c\n"
"  .else; vaddsub\\type \\addend, \\product, \\c\n"
"  .endif\n"
".endm\n"

/* Work in register number n. Unless it is set aside, keep all of it below the red zone meanwhile. */
".macro archflags_borrow n, size, op, order, type, b, c, a:vararg\n"
"  .if .Laf_lowered\n"
"    lea -192(%rsp), %rsp\n"
"    .ifc \\size,z; vmovups %zmm\\n, (%rsp); .else; vmovups " ARCHFLAGS_WHOLE "\\n, (%rsp); .endif\n"
"  .endif\n"
"  .if \\order == 213\n"
"    vmovups .Laf_one_\\type(%rip), %\\size\\()mm\\n\n"
"    vmul\\type \\b, \\c, \\c\n"
"    archflags_lowered \\op\\()213\\type, %\\size\\()mm\\n, \\c, \\a\n"
"  .else\n"
"    archflags_lowered vmul\\type, \\b, %\\size\\()mm\\n, \\a\n"
"    archflags_add \\op, 231, \\type, %\\size\\()mm\\n, \\c, %\\size\\()mm\\n, \\c\n"
"  .endif\n"
"  .if .Laf_lowered\n"
"    .ifc \\size,z; vmovups (%rsp), %zmm\\n; .else; vmovups (%rsp), " ARCHFLAGS_WHOLE "\\n; .endif\n"
"    lea 192(%rsp), %rsp\n"
"  .endif\n"
".endm\n"

".macro archflags_find_spare op, order, type, b, c, a, rest:vararg\n"
"  archflags_scan \\c\n"
"  .Laf_found = 0\n"
"  .irp n, " ARCHFLAGS_SPARES "\n"
"    .Laf_free = !.Laf_found\n"
"    .irp used, %xmm\\n, %ymm\\n, %zmm\\n\n"
"      .irp operand, \\b, \\c, \\a; .ifc \\used,\\operand; .Laf_free = 0; .endif; .endr\n"
"    .endr\n"
"    .if .Laf_free\n"
"      .Laf_found = 1\n"
"      .if .Laf_size == 0; archflags_borrow \\n, x, \\op, \\order, \\type, \\b, \\c, \\a, \\rest\n"
"      .elseif .Laf_size == 1; archflags_borrow \\n, y, \\op, \\order, \\type, \\b, \\c, \\a, \\rest\n"
"      .else; archflags_borrow \\n, z, \\op, \\order, \\type, \\b, \\c, \\a, \\rest\n"
"      .endif\n"
"    .endif\n"
"  .endr\n"
".endm\n"

".macro archflags_ones\n"
"  .pushsection .rodata.archflags_ones, \"a\"\n"
"  .balign 64\n"
"  .Laf_one_ps: .rept 16; .float 1; .endr\n"
"  .Laf_one_pd: .rept 8; .double 1; .endr\n"
"  .popsection\n"
".endm\n"

/* 132 is c = c * a +- b, 213 is c = b * c +- a, and 231 is c = b * a +- c. Only intrinsics and
   inline assembly give a mask, a rounding mode or the register set aside: those stay as they are. */
".macro archflags_unfuse op, order, type, b, c, a, rest:vararg\n"
"  .ifndef .Laf_one_ps; archflags_ones; .endif\n"
"  archflags_scan \\c; .Laf_explicit = .Laf_brace\n"
"  archflags_scan \\a; .Laf_order = \\order\n"
"  .ifc \\order\\b,132\\c; .Laf_order = 231; .endif\n"
"  .ifc \\order\\a,213\\c; .Laf_order = 231; .endif\n"
"  .if .Laf_explicit || .Laf_brace == 1; archflags_emit \\op\\order\\type, \\b, \\c, \\a, \\rest\n"
"  .elseif .Laf_order == 132\n"
"    archflags_emit vmul\\type, \\c, \\c, \\a, \\rest\n"
"    archflags_add \\op, 132, \\type, \\b, \\c, \\c, \\b\n"
"  .else; archflags_find_spare \\op, .Laf_order, \\type, \\b, \\c, \\a, \\rest\n"
"    .if !.Laf_found; archflags_emit \\op\\order\\type, \\b, \\c, \\a, \\rest; .endif\n"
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
".endif\n"
);
#endif
