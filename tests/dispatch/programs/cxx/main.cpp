#include <stdio.h>
#include "api.h"

struct Derived : Keyed {};
static int early = tier();
static volatile int zero;

int main() {
  int chosen = tier(), failures = 0;
  CHECK(early == chosen && other_tier() == chosen);
  // Each side runs its own copy of what is inline.
  CHECK(tier_by_inline() == chosen && tier_by_pointer() == chosen && inline_level() == 1);
  CHECK(tier_by_template() == chosen && template_level<int>() == 1);
  CHECK(tier_by_constant(zero) == chosen && lanes[zero] == 1);
  CHECK(tier_by_labels(zero) == chosen);
  AllInline *volatile ours = new AllInline;
  CHECK(make(false)->get() == chosen && ours->get() == 1);
  CHECK(instantiated<long>() == chosen && Box<char>().get() == chosen);
  CHECK(tier_by_private_state() == chosen);

  use_globals();
  CHECK(inline_counter == 2 && singleton().uses == 2 && global.from == chosen);
  CHECK(initialised == 211);
  CHECK(per_thread.from == chosen && initialised == 311);

  Keyed *volatile keyed = &constant_initialised, *volatile derived = new Derived;
  CHECK(keyed->get() == chosen && derived->get() == chosen);
  CHECK(&type_of_keyed() == &typeid(Keyed) && dynamic_cast<Derived *>(derived));
  CHECK(dynamic_cast<Final *>(make(true)) && !dynamic_cast<Final *>(make(false)));
  int caught = 0;
  try { raise(); } catch (const Failure &failure) { caught = failure.from; }
  CHECK(caught == chosen && catches([] { throw Failure(); }) == chosen);
  printf("%d\n", chosen);
  return failures;
}
