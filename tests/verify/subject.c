/* Does what its arguments say, one after another. */
#define _GNU_SOURCE
#include <cpuid.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

static sigjmp_buf back;
static char **rest;

void uses_avx2(void) { __asm__ volatile("vpaddd %ymm0, %ymm0, %ymm0"); }
static void *in_thread(void *unused) { uses_avx2(); return unused; }
static void *exec_rest(void *unused) { execv(rest[0], rest); return unused; }
static void jump(int number) { siglongjmp(back, number); }
static void die(int number) { signal(number, SIG_DFL); raise(number); }
static void quit(int number) { _exit(number); }
static void hush(int number) { _exit(0); }
static void skip(int number, siginfo_t *info, ucontext_t *context) {
  context->uc_mcontext.gregs[REG_RIP] += 4;
}

static void handle(void *handler, int flags) {
  struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
  sigaction(SIGILL, &action, 0);
}

static void run_thread(void *(*function)(void *)) {
  pthread_t thread;
  pthread_create(&thread, 0, function, 0);
  pthread_join(thread, 0);
}

int main(int argc, char **argv) {
  unsigned a, b, c, d, leaf, subleaf;
  for (rest = argv + 1; *rest;) {
    char *word = *rest++;
#define ON(name) if (!strcmp(word, name))
    ON("avx2") uses_avx2();
    ON("avx512") __asm__ volatile("vmovdqu8 %ymm0, %ymm1");
    ON("trap") __builtin_trap();
    ON("fail") return 3;
    ON("thread") run_thread(in_thread);
    ON("thread-exec") run_thread(exec_rest);
    ON("probe") { handle(jump, 0); if (!sigsetjmp(back, 1)) uses_avx2(); signal(SIGILL, SIG_DFL); }
    ON("or-fail") { handle(jump, 0); if (sigsetjmp(back, 1)) return 1; }
    ON("skip") handle(skip, SA_SIGINFO);
    ON("report-and-raise") handle(die, 0);
    ON("report-and-exit") handle(quit, SA_NODEFER);
    ON("report-and-succeed") handle(hush, 0);
    ON("close") for (int descriptor = 3; descriptor < 64; descriptor++) close(descriptor);
    ON("daemon") { if (fork()) return 0; setsid(); usleep(200000); }
    ON("hang") { signal(SIGTERM, SIG_IGN); for (;;) pause(); }
    ON("pid") { FILE *file = fopen(*rest++, "a"); fprintf(file, "%d\n", getpid()); fclose(file); }
    ON("spawn") { pid_t pid; posix_spawn(&pid, rest[0], 0, 0, rest, 0); wait(0); return 0; }
    ON("from-memory") {
      int copy = memfd_create("copy", MFD_CLOEXEC);
      sendfile(copy, open(rest[0], O_RDONLY), 0, 1 << 30);
      char path[32];
      sprintf(path, "/proc/self/fd/%d", copy);
      execv(path, rest);
    }
    ON("fexecve") fexecve(open(rest[0], O_RDONLY), rest, environ);
    ON("again") { *--rest = "other name"; execv("/proc/self/exe", rest); }
    ON("name") { char exe[999] = ""; readlink("/proc/self/exe", exe, 998); printf("%s|%s\n", argv[0], exe); }
    if (sscanf(word, "cpuid=%x.%u", &leaf, &subleaf) == 2) {
      a = b = c = d = 0;
      __get_cpuid_count(leaf, subleaf, &a, &b, &c, &d);
      printf("%u %u %u %u\n", a, b, c, d);
    }
  }
}
