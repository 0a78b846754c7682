#include <stdio.h>
#include <string.h>
#include <pthread.h>
#include "api.h"
#include "level.h"

extern const struct entry __start_registry[], __stop_registry[];
static int failures;
static double first_call;

int replaceable(void) { return 42; }
static void *in_thread(void *result) { *(int *)result = bump_thread(); return 0; }
static void say_goodbye(int level) { printf("%d\n", level); }

/* The very first call comes before the object's own constructors, with every register in use. */
__attribute__((constructor(200))) static void earliest(void) {
  first_call = many(1, 2, 3, 4, 5, 6, 7, 1.5, 4, 0.25f);
  constructed = constructed * 10 + 1;
}
__attribute__((constructor(400))) static void between(void) { constructed = constructed * 10 + 3; }

int main(void) {
  int chosen = tier(), theirs;
  pthread_t thread;
  at_end = say_goodbye;
  CHECK(first_call == 146.25);
  CHECK(constructed == 1234 && constructor_level() == chosen);
  CHECK(tier_alias() == chosen && tier_of_sibling() == chosen);
  CHECK(address_of_tier() == tier);
  CHECK(ops.get() == chosen && hook() == chosen && hook == ops.get && hook_is_default());
  CHECK(!strcmp(ops.name, "ops") && !strcmp(version, "1.0") && strlen(built) == 8);
  CHECK(bump_private() == 11 && *counter_address == 11 && ops.counter == counter_address);
  CHECK(next_of_sibling() == 20);
  CHECK(next() == 1 && next() == 3);
  CHECK(__stop_registry - __start_registry == 1 && __start_registry->get() == chosen);
  CHECK(call_replaceable() == 42);
  CHECK(sum(3, 1.0, 2.0, 4.5) == 7.5);
  table[3] = 1;
  CHECK(table_sum() == 2017 && table[3] == 4 && shared_counter == 5);
  CHECK(bump_thread() == 108 && per_thread == 8);
  pthread_create(&thread, 0, in_thread, &theirs);
  pthread_join(thread, 0);
  CHECK(theirs == 108 && bump_thread() == 209);
  return failures;
}
