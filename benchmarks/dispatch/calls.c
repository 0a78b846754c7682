/* The best CPU time, in ns, of a call to a tiny function: direct, and then through its stub. */
#include <stdio.h>
#include <time.h>

unsigned direct(unsigned), stubbed(unsigned);

#define TIMER(function) \
  __attribute__((noinline, aligned(64))) static double time_##function(void) { \
    struct timespec start, end; \
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start); \
    for (unsigned i = 0, x = 1; i < 1000000; i++) x = function(x); \
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end); \
    return 1e3 * (end.tv_sec - start.tv_sec) + 1e-6 * (end.tv_nsec - start.tv_nsec); \
  }
TIMER(direct)
TIMER(stubbed)

int main(void) {
  double best[2] = {1e9, 1e9};
  for (int round = 0; round < 100; round++) {
    double took[2] = {time_direct(), time_stubbed()};
    for (int i = 0; i < 2; i++) best[i] = took[i] < best[i] ? took[i] : best[i];
  }
  printf("%f %f\n", best[0], best[1]);
}
