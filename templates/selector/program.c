/* The selector that stands at a program's path, and replaces itself with the best build. */
char **environ;

/* Compilers may call these even in freestanding code. */
void *memset(void *to, int byte, word size) {
  void *start = to;
  __asm__ __volatile__("rep stosb" : "+D"(to), "+c"(size) : "a"(byte) : "memory");
  return start;
}
void *memcpy(void *to, const void *from, word size) {
  void *start = to;
  __asm__ __volatile__("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
  return start;
}

static const char own_file[] = "/proc/self/exe";

STATIC word auxiliary(word type) {
  char **end = environ;
  while (*end) end++;
  for (const word *entry = (const word *)(end + 1); *entry; entry += 2)
    if (*entry == type) return entry[1];
  return 0;
}

/* Anyone could hard-link a privileged selector into a folder with builds of their own. */
STATIC int is_privileged(void) {
  struct { word device, inode, links; unsigned mode, rest[29]; } status;
  if (!auxiliary(AT_SECURE)) return 0;
  if (system_call(4 /* stat */, (word)own_file, (word)&status, 0)) return 1;
  return status.mode & 06000 ||
         system_call(191 /* getxattr */, (word)own_file, (word) "security.capability", 0) > 0;
}

STATIC int is_part_of(int lower, int tier) {
  for (int i = 0; i < ARCHFLAGS_FEATURE_COUNT; i++)
    if (archflags_features[i].tiers >> lower & ~archflags_features[i].tiers >> tier & 1) return 0;
  return 1;
}

/* Returns only if the build is not beside `self`. */
STATIC void run(const char *self, int tier, char **arguments) {
  char path[LONGEST_PATH], link[LONGEST_PATH], byte;
  *path = *link = 0;
  append(path, self);
  replace_last_name(path, nth(archflags_files, tier));
  if (!exists(path)) return;
  /* A process is named after the path that was run, so a link with the program's name is used.
     If an archiver has made it a copy, it would lie in the wrong folder for $ORIGIN. */
  append(link, self);
  replace_last_name(link, nth(archflags_link_folders, tier));
  append(link, archflags_name);
  if (system_call(89 /* readlink */, (word)link, (word)&byte, 1) > 0)
    system_call(59 /* execve */, (word)link, (word)arguments, (word)environ);
  long error = -system_call(59, (word)path, (word)arguments, (word)environ);
  complain(" cannot run ", path,
           error == 2    ? ": this system lacks its dynamic loader."
           : error == 13 ? ": permission denied. It needs the same mode as the program."
                         : ": the kernel refuses it. Install it again.");
  stop(error == 2 ? NOT_FOUND : CANNOT_RUN);
}

__attribute__((used, noreturn)) STATIC void start(word *stack) {
  char **arguments = (char **)(stack + 1), self[LONGEST_PATH];
  environ = arguments + *stack + 1;
  if (is_privileged()) {
    complain(" picks its build when it starts, so it must not be setuid or setgid, ",
             "nor have file capabilities. ",
             "Set them in the install step of `archflags build`, or use --from-baseline.");
    stop(CANNOT_RUN);
  }
  int best = archflags_best_tier();
  if (best < 0) {
    complain_of_cpu();
    stop(CANNOT_RUN);
  }
  long size = system_call(89 /* readlink */, (word)own_file, (word)self, LONGEST_PATH - 1);
  self[size > 0 ? size : 0] = 0;
  /* Without /proc: the path that was run, or argv[0] if that is a script's with a #! line. */
  const char *paths[] = {(const char *)auxiliary(AT_EXECFN), *arguments};
  for (int attempt = 0; attempt < (size > 0 ? 1 : 2) && paths[attempt]; attempt++) {
    if (size <= 0) {
      *self = 0;
      append(self, paths[attempt]);
      follow_links(self);
    }
    for (int tier = best; tier < ARCHFLAGS_TIER_COUNT; tier++)
      if (is_part_of(tier, best)) run(self, tier, arguments);
  }
  replace_last_name(self, nth(archflags_files, best));
  complain_of_absence(self);
  stop(NOT_FOUND);
}

__asm__(".pushsection .text\n.globl _start\n"
        "_start: xor %ebp, %ebp; mov %rsp, %rdi; and $-16, %rsp; call start\n.popsection");
