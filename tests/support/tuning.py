"""Projects whose sources show how they were compiled."""

from support import write

FLEET = "hosts: [core2, haswell]\ndispatch: {tuning: tuning.yaml}\n"

#: HOW names the compiler, and says whether the recipe `no-errno` reached it.
HOW = """
#ifdef __clang__
#define COMPILER "clang"
#else
#define COMPILER "gcc"
#endif
#ifdef __NO_MATH_ERRNO__
#define HOW COMPILER "+tuned"
#else
#define HOW COMPILER
#endif
"""

TUNING = """
tiers:
  - tier: x86-64-v3
    compiler: gcc 12.2
    sources:
      - {source: src/a.c, recipes: [no-errno]}
      - {source: src/b.c, use: clang 19.1, recipes: [no-errno, fill-vectors]}
"""
SOURCES = ["src/a.c", "src/b.c", "src/c.c"]
#: What the program prints at v3, and on the baseline.
TUNED, UNTUNED = "gcc+tuned clang+tuned gcc", "gcc gcc gcc"


def tuned_project(folder, tuning=TUNING):
    parts = {f"src/{n}.c": f"{HOW}const char *{n}(void) {{ return HOW; }}\n" for n in "abc"}
    main = """#include <stdio.h>
const char *a(void), *b(void), *c(void);
int main(void) { printf("%s %s %s\\n", a(), b(), c()); }
"""
    return write(folder, {**parts, "main.c": main, "fleet.yaml": FLEET, "tuning.yaml": tuning})
