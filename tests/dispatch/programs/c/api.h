typedef int (*getter)(void);
struct ops { getter get; const char *name; int *counter; };
struct entry { const char *name; getter get; };

extern volatile int constructed;
extern int shared_counter, *counter_address, table[64];
extern __thread int per_thread;
extern const struct ops ops;
extern const char *version, *const built;
extern getter hook;
extern void (*at_end)(int);

int tier(void), tier_alias(void), tier_of_sibling(void), replaceable(void), call_replaceable(void);
int next(void), next_of_sibling(void), bump_private(void), bump_thread(void), hook_is_default(void);
int constructor_level(void), hidden_tier(void), table_sum(void);
getter address_of_tier(void);
double sum(int count, ...);
double many(int a, int b, int c, int d, int e, int f, int g, double x, double y, float z);
