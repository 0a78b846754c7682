#include <stdarg.h>
#include "api.h"
#include "level.h"

volatile int constructed;
int shared_counter = 5, table[64];
__thread int per_thread = 7;
void (*at_end)(int);
static int private_counter = 10, count, constructed_as;
static __thread int private_per_thread;

int tier(void) { return level(); }
int tier_alias(void) __attribute__((alias("tier")));
__attribute__((visibility("hidden"))) int hidden_tier(void) { return level(); }
getter address_of_tier(void) { return tier; }

static int private_tier(void) { return level(); }
const struct ops ops = {private_tier, "ops", &private_counter};
int *counter_address = &private_counter;
const char *version = "1.0", *const built = __TIME__;
getter hook = private_tier;
int hook_is_default(void) { return hook == private_tier; }
int bump_private(void) { return ++private_counter; }

__attribute__((used, section("registry"))) static const struct entry entry = {"one", private_tier};

__attribute__((weak)) int replaceable(void) { return -1; }
int call_replaceable(void) { return replaceable(); }

int next(void) {
  static int calls;
  return ++calls + count++;
}
int bump_thread(void) { return ++per_thread + 100 * ++private_per_thread; }

int table_sum(void) {
  int total = 0;
  for (int i = 0; i < 64; i++) total += table[i] += i;
  return total;
}

double sum(int n, ...) {
  va_list list;
  double total = 0;
  va_start(list, n);
  while (n--) total += va_arg(list, double);
  va_end(list);
  return total;
}
double many(int a, int b, int c, int d, int e, int f, int g, double x, double y, float z) {
  return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + x * y + z;
}

__attribute__((constructor(300))) static void early(void) { constructed = constructed * 10 + 2; }
__attribute__((constructor)) static void usual(void) {
  constructed = constructed * 10 + 4;
  constructed_as = level();
}
#if LEVEL == 4 || LEVEL == 2
__attribute__((constructor)) static void only_in_some_tiers(void) { level(); }
#endif
__attribute__((destructor)) static void last(void) { at_end(level()); }
int constructor_level(void) { return constructed_as; }
