#include "api.h"

int initialised;
Named::Named() : from(level()) { initialised += 100; }
Named::~Named() { level(); }
Named global;
static Named private_global;
thread_local Named per_thread;
Keyed constant_initialised;
int Keyed::get() { return level(); }
Keyed::~Keyed() {}

template <class T> T instantiated() { return level(); }
template long instantiated<long>();
template <class T> int Box<T>::get() { return private_global.from; }
template struct Box<char>;

template <int N> NOINLINE int interpret(int which) {
  static void *labels[] = {&&first, &&second};
  goto *labels[which];
first:
  return level();
second:
  return N;
}

int tier() { return level(); }
int tier_by_inline() { return inline_level(); }
int tier_by_template() { return template_level<int>(); }
int tier_by_pointer() { int (*volatile pointer)() = inline_level; return pointer(); }
int tier_by_constant(int i) { return lanes[i]; }
int tier_by_labels(int which) { return interpret<0>(which); }
int tier_by_private_state() { return Box<char>().get(); }
void raise() { throw Failure(); }
int catches(void (*thrower)()) {
  try { thrower(); } catch (const Failure &) { return level(); }
  return 0;
}
void use_globals() { inline_counter += once; singleton().uses++; }
AllInline *make(bool is_final) { return is_final ? new Final : new AllInline; }
const std::type_info &type_of_keyed() { return typeid(Keyed); }
