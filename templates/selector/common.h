/* What the selectors of programs and of libraries share. Both follow cpu.h, and include no header
   of the C library: one object serves glibc and musl alike. */
#define HIDDEN __attribute__((visibility("hidden")))
#define STATIC ARCHFLAGS_PLAIN
typedef unsigned long word;
enum { LONGEST_PATH = 4096, AT_SECURE = 23, AT_EXECFN = 31 };
/* A shell's statuses for a program that cannot run, and for one that is not there. */
enum { CANNOT_RUN = 126, NOT_FOUND = 127 };

/* From file.s. Its lists hold one C string after another, one for each tier. */
extern HIDDEN const char archflags_name[], archflags_baseline[];
extern HIDDEN const char archflags_files[], archflags_link_folders[];

STATIC long system_call(long number, word first, word second, word third) {
  register word fourth __asm__("r10") = 0;
  __asm__ __volatile__("syscall"
                       : "+a"(number)
                       : "D"(first), "S"(second), "d"(third), "r"(fourth)
                       : "rcx", "r11", "memory");
  return number;
}

STATIC word length(const char *text) {
  const volatile char *end = text; /* or the compiler would call strlen */
  while (*end) end++;
  return (word)(end - text);
}

STATIC const char *nth(const char *list, int number) {
  while (number--) list += length(list) + 1;
  return list;
}

/* The length of a path up to and including its last slash. */
STATIC word folder_length(const char *path) {
  word size = length(path);
  while (size && path[size - 1] != '/') size--;
  return size;
}

/* Add to a path or a message, as far as there is room. */
STATIC void append(char buffer[LONGEST_PATH], const char *text) {
  word size = length(buffer);
  while (*text && size < LONGEST_PATH - 1) buffer[size++] = *text++;
  buffer[size] = 0;
}

STATIC void replace_last_name(char path[LONGEST_PATH], const char *name) {
  path[folder_length(path)] = 0;
  append(path, name);
}

/* Follow a symbolic link to its file. The kernel follows those among the folders by itself. */
STATIC void follow_links(char path[LONGEST_PATH]) {
  char target[LONGEST_PATH];
  for (int links = 0; links < 40; links++) {
    long size = system_call(89 /* readlink */, (word)path, (word)target, LONGEST_PATH - 1);
    if (size <= 0) return;
    target[size] = 0;
    if (*target == '/') *path = 0;
    replace_last_name(path, target);
  }
}

STATIC int exists(const char *path) { return !system_call(21 /* access */, (word)path, 0, 0); }

static char message[LONGEST_PATH];

STATIC void complain(const char *first, const char *second, const char *third) {
  append(message, archflags_name);
  append(message, first);
  append(message, second);
  append(message, third);
}

STATIC void complain_of_cpu(void) {
  char missing[ARCHFLAGS_MISSING_SIZE];
  archflags_missing(missing);
  complain(" was built for ", archflags_baseline, ", and this CPU lacks ");
  append(message, missing);
  append(message, ". In a virtual machine, the hypervisor may be hiding them: "
                  "pass the host's CPU through.");
}

STATIC void complain_of_absence(const char *path) {
  complain(" cannot find its build for this CPU, ", path,
           ". Copy the *.tier files together with it, or link to it where it was installed.");
}

__attribute__((noreturn)) STATIC void stop(int status) {
  archflags_say("archflags: ", 11);
  archflags_say(message, length(message));
  archflags_say("\n", 1);
  for (;;) system_call(231 /* exit_group */, (word)status, 0, 0);
}
