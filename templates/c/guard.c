/* Made by archflags_guard(). Don't edit it.
   On a CPU below the baseline, this says what is missing and exits, in place of SIGILL. */

#if defined __x86_64__ && defined __ELF__

@cpu@
extern void archflags_exit(int) __asm__("_exit") __attribute__((noreturn, visibility("default")));

ARCHFLAGS_PLAIN void archflags_guard(void) {
  static const char before[] = "archflags: this program was built for @baseline@, and this CPU lacks ";
  static const char after[] =
      ".\nIn a virtual machine, the hypervisor may be hiding them: pass the host's CPU through.\n";
  char missing[ARCHFLAGS_MISSING_SIZE];
  unsigned size = archflags_missing(missing);
  if (size) {
    archflags_say(before, sizeof before - 1);
    archflags_say(missing, size);
    archflags_say(after, sizeof after - 1);
    archflags_exit(1);
  }
}

/* An ELF note, from which `archflags audit` and `verify` learn the baseline. */
__asm__(".pushsection .note.archflags, \"a\", %note\n"
        ".balign 4; .long 10, 2f - 1f, 1; .asciz \"archflags\"; .balign 4\n"
        "1: .asciz \"@baseline@\"\n"
        "2: .balign 4; .popsection");

/* Ahead of every constructor of this program or library. */
static void (*archflags_guard_first)(void)
    __attribute__((used, section(".init_array.00000"))) = archflags_guard;

#ifdef ARCHFLAGS_GUARD_PROGRAM
/* Ahead of its libraries' constructors too. Only a program may ask for that, and musl ignores it. */
static void (*archflags_guard_before_libraries)(void)
    __attribute__((used, section(".preinit_array"))) = archflags_guard;
#endif

#else
typedef int archflags_nothing_to_guard;
#endif
