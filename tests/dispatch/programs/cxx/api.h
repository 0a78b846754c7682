#include <exception>
#include <typeinfo>
#include "level.h"
#define NOINLINE __attribute__((noinline))

NOINLINE inline int inline_level() { return level(); }
template <class T> NOINLINE T template_level() { return level(); }
template <class T> T instantiated();
extern template long instantiated<long>();
template <class T> struct Box { NOINLINE int get(); };
extern template struct Box<char>;

inline constexpr int lanes[2] = {LEVEL, LEVEL};
inline int inline_counter = 0;
extern int initialised;
inline int once = ++initialised;
struct Singleton { Singleton() { initialised += 10; } int uses = 0; };
NOINLINE inline Singleton &singleton() { static Singleton only; return only; }

struct AllInline { virtual int get() { return level(); } virtual ~AllInline() {} };
struct Final final : AllInline { int get() override { return 0; } };
struct Keyed { virtual int get(); virtual ~Keyed(); };
struct Failure : std::exception { int from = level(); };
struct Named { Named(); ~Named(); int from; };

extern Named global;
extern Keyed constant_initialised;
extern thread_local Named per_thread;

int tier(), tier_by_inline(), tier_by_template(), tier_by_pointer(), tier_by_constant(int);
int tier_by_labels(int), tier_by_private_state(), catches(void (*)());
void raise(), use_globals();
AllInline *make(bool is_final);
const std::type_info &type_of_keyed();
int other_tier();
