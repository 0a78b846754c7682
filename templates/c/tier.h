static const char archflags_tier_names[ARCHFLAGS_TIER_COUNT][@width@] = {
@names@
};

#if defined __x86_64__ && defined __GNUC__ && defined __linux__
extern char **archflags_environ __asm__("environ") __attribute__((visibility("default")));

/* The value of a variable whose name is given with its `=`, or "". */
ARCHFLAGS_PLAIN const char *archflags_setting(const char *start) {
  char **entry;
  for (entry = archflags_environ; entry && *entry; entry++) {
    const char *text = *entry, *name = start;
    for (; *name && *name == *text; name++) text++;
    if (!*name) return text;
  }
  return "";
}
#define ARCHFLAGS_SETTING(name) archflags_setting(name "=")

#ifndef ARCHFLAGS_OWN_CPUID
/* Linux gives a process the AMX registers only once it has asked. Until then they raise SIGILL. */
ARCHFLAGS_PLAIN int archflags_may_use_amx(void) {
  /* arch_prctl(ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA) */
  return archflags_system_call(158, 0x1023, 18, 0) == 0;
}
#endif

/* Tell `archflags verify`, which sees every write to a descriptor that cannot exist. Each tier is
   a line: `*` if it runs, `-` if it was ruled out whatever the CPU has, or else `+`; then its name. */
ARCHFLAGS_PLAIN void archflags_tell_verify(int tier, unsigned capped) {
  volatile char text[sizeof archflags_tier_names + ARCHFLAGS_TIER_COUNT];
  long size = 0;
  int i;
  for (i = 0; i < ARCHFLAGS_TIER_COUNT; i++) {
    const char *name = archflags_tier_names[i];
    text[size++] = i == tier ? '*' : capped >> i & 1 ? '-' : '+';
    while (*name) text[size++] = *name++;
    text[size++] = '\n';
  }
  archflags_system_call(1, @descriptor@, (long)text, size);
}
#else
#include <stdlib.h>
#define ARCHFLAGS_SETTING(name) (getenv(name) ? getenv(name) : "")
#define archflags_may_use_amx() 1
#define archflags_tell_verify(tier, capped) ((void)(capped))
#endif

/* Whether `text`, up to any +, spells `name`. Case, spaces and punctuation don't count. */
ARCHFLAGS_PLAIN int archflags_spells(const char *text, const char *name) {
  for (;; text++, name++) {
    while (*text == '-' || *text == '_' || *text == '.' || (*text > 0 && *text <= ' ')) text++;
    while (*name == '-' || *name == '.') name++;
    if (!*name) return !*text || *text == '+';
    if ((*text | 32) != *name) return 0;
  }
}

/* The level at which ARCHFLAGS_TIER starts: 5 if it is blank, and 0 if it is misspelt. */
ARCHFLAGS_PLAIN unsigned archflags_cap_level(const char *cap) {
  static const char levels[][10] = {"x86-64-v1", "x86-64-v2", "x86-64-v3", "x86-64-v4"};
  static const char warning[] =
      "archflags: ARCHFLAGS_TIER does not name a level such as x86-64-v3, so the baseline runs\n";
  unsigned level;
  while (*cap == ' ') cap++;
  if (!*cap) return 5;
  if (archflags_spells(cap, "x86-64")) return 1;
  for (level = 1; level <= 4; level++)
    if (archflags_spells(cap, levels[level - 1])) return level;
  archflags_say(warning, sizeof warning - 1);
  return 0;
}

ARCHFLAGS_PLAIN int archflags_cap_adds(const char *cap, const char *name) {
  for (; *cap; cap++)
    if (*cap == '+' && archflags_spells(cap + 1, name)) return 1;
  return 0;
}

ARCHFLAGS_PLAIN void archflags_show_tier(int tier, unsigned capped) {
  static const char before[] = "archflags: running tier ";
  const char *wish = ARCHFLAGS_SETTING("ARCHFLAGS_SHOW_TIER"), *name = archflags_tier_names[tier];
  unsigned long size = 0;
  if (archflags_spells(wish, "verify")) {
    archflags_tell_verify(tier, capped);
  } else if (*wish && *wish != '0') {
    /* Volatile, or the loop would become a call of strlen. */
    while (((const volatile char *)name)[size]) size++;
    archflags_say(before, sizeof before - 1);
    archflags_say(name, size);
    archflags_say("\n", 1);
  }
}

/* The best tier that this CPU runs and ARCHFLAGS_TIER allows. 0 is the best, the baseline is the
   last, and -1 is a CPU below the baseline. */
ARCHFLAGS_PLAIN int archflags_best_tier(void) {
  const char *cap = ARCHFLAGS_SETTING("ARCHFLAGS_TIER");
  unsigned level = archflags_cap_level(cap), lacking = 0, capped = 0, with_amx = 0;
  int has[ARCHFLAGS_FEATURE_COUNT], i;
  archflags_detect(has);
  for (i = 0; i < ARCHFLAGS_FEATURE_COUNT; i++) {
    const struct archflags_feature *feature = &archflags_features[i];
    if (!has[i]) lacking |= feature->tiers;
    if (feature->level > level && !(level && archflags_cap_adds(cap, feature->name)))
      capped |= feature->tiers;
    if (feature->xcr0 >> 18 & 1) with_amx |= feature->tiers;
  }
#ifdef ARCHFLAGS_BEFORE_EXEC
  /* The kernel forgets its permission for AMX at execve. */
  if (!(with_amx >> (ARCHFLAGS_TIER_COUNT - 1) & 1)) capped |= with_amx;
#endif
  for (i = 0; i < ARCHFLAGS_TIER_COUNT; i++) {
    if ((lacking | capped) >> i & 1) continue;
    if (with_amx >> i & 1 && !archflags_may_use_amx() && i < ARCHFLAGS_TIER_COUNT - 1) continue;
    archflags_show_tier(i, capped);
    return i;
  }
  return -1;
}
