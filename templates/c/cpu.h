/* CPUID and XGETBV are read here, because the compilers' own checks go by vendor and see no
   features at all on Hygon and Zhaoxin. On Linux, none of this calls the C library. */

#define ARCHFLAGS_TIER_COUNT @count@

#if defined __x86_64__ && defined __GNUC__
/* These functions run before anything is known of the CPU, whatever flags the file was given. */
#ifdef __APX_F__
#define ARCHFLAGS_PLAIN_TARGET "no-sse3,no-popcnt,no-lzcnt,no-movbe,no-bmi,no-bmi2,no-tbm,no-apxf"
#else
#define ARCHFLAGS_PLAIN_TARGET "no-sse3,no-popcnt,no-lzcnt,no-movbe,no-bmi,no-bmi2,no-tbm"
#endif
#define ARCHFLAGS_PLAIN static __attribute__((unused, target(ARCHFLAGS_PLAIN_TARGET)))
#elif defined __GNUC__
#define ARCHFLAGS_PLAIN static __attribute__((unused))
#else
#define ARCHFLAGS_PLAIN static __inline
#endif

#if defined ARCHFLAGS_OWN_CPUID
/* A test has defined archflags_cpuid, archflags_xcr0 and archflags_may_use_amx. */
#elif defined __x86_64__ && defined __GNUC__
ARCHFLAGS_PLAIN void archflags_cpuid(unsigned leaf, unsigned subleaf, unsigned out[4]) {
  __asm__ __volatile__("cpuid"
                       : "=a"(out[0]), "=b"(out[1]), "=c"(out[2]), "=d"(out[3])
                       : "a"(leaf), "c"(subleaf));
}
ARCHFLAGS_PLAIN unsigned archflags_xcr0(void) {
  unsigned low, high;
  __asm__ __volatile__("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}
#else
/* Anywhere else, no feature is found. */
ARCHFLAGS_PLAIN void archflags_cpuid(unsigned leaf, unsigned subleaf, unsigned out[4]) {
  out[0] = out[1] = out[2] = out[3] = 0 * (leaf + subleaf);
}
ARCHFLAGS_PLAIN unsigned archflags_xcr0(void) { return 0; }
#endif

#if defined __x86_64__ && defined __GNUC__ && defined __linux__
ARCHFLAGS_PLAIN long archflags_system_call(long call, long first, long second, long third) {
  __asm__ __volatile__("syscall" : "+a"(call) : "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory");
  return call;
}
ARCHFLAGS_PLAIN void archflags_say(const char *text, unsigned long size) {
  archflags_system_call(1 /* write */, 2, (long)text, (long)size);
}
#else
#include <stdio.h>
ARCHFLAGS_PLAIN void archflags_say(const char *text, unsigned long size) {
  fwrite(text, 1, size, stderr);
}
#endif

/* Every feature that some tier was compiled with, in CPUID's order. */
static const struct archflags_feature {
  char name[20];
  unsigned leaf, subleaf, word, bit;
  unsigned xcr0;  /* the registers that the operating system must save */
  unsigned level; /* 1 to 4; 5 if no level has it; 0 if the baseline does */
  unsigned tiers; /* a bit for each tier that needs it */
} archflags_features[] = {
@features@
};
enum { ARCHFLAGS_FEATURE_COUNT = sizeof archflags_features / sizeof *archflags_features };

/* A hypervisor makes CPUID slow, so each leaf is read once. */
ARCHFLAGS_PLAIN void archflags_detect(int has[ARCHFLAGS_FEATURE_COUNT]) {
  unsigned words[4], last_basic, last_extended, saved;
  int i, exists = 0;
  archflags_cpuid(0, 0, words);
  last_basic = words[0];
  archflags_cpuid(0x80000000, 0, words);
  last_extended = words[0];
  archflags_cpuid(1, 0, words);
  saved = words[2] >> 27 & 1 ? archflags_xcr0() : 0; /* without OSXSAVE, XGETBV faults */
  for (i = 0; i < ARCHFLAGS_FEATURE_COUNT; i++) {
    const struct archflags_feature *feature = &archflags_features[i];
    if (i == 0 || feature->leaf != feature[-1].leaf || feature->subleaf != feature[-1].subleaf) {
      /* Past the last leaf, Intel answers with another leaf's bits. */
      exists = feature->leaf <= (feature->leaf >> 31 ? last_extended : last_basic);
      if (exists && feature->leaf == 7 && feature->subleaf) {
        archflags_cpuid(7, 0, words);
        exists = feature->subleaf <= words[0];
      }
      if (exists) archflags_cpuid(feature->leaf, feature->subleaf, words);
    }
    has[i] = exists && words[feature->word] >> feature->bit & 1 &&
             (saved & feature->xcr0) == feature->xcr0;
  }
}

/* Write the baseline's features that this CPU lacks, as "avx2, fma". Returns the text's length. */
enum { ARCHFLAGS_MISSING_SIZE = ARCHFLAGS_FEATURE_COUNT * (sizeof archflags_features->name + 2) };
ARCHFLAGS_PLAIN unsigned archflags_missing(char text[ARCHFLAGS_MISSING_SIZE]) {
  int has[ARCHFLAGS_FEATURE_COUNT], i;
  unsigned size = 0;
  archflags_detect(has);
  for (i = 0; i < ARCHFLAGS_FEATURE_COUNT; i++) {
    const char *name = archflags_features[i].name;
    if (has[i] || archflags_features[i].level) continue;
    if (size) text[size++] = ',';
    if (size) text[size++] = ' ';
    while (*name) text[size++] = *name++;
  }
  text[size] = 0;
  return size;
}
