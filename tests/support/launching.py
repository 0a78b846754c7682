"""Fleets and sources for the tests of the launcher, the CMake module and exec."""

from archflags.isa.features import FEATURES
from archflags.launcher.install import install
from support import run
from support.plans import plan_of

CORE2 = "hosts:\n- {name: old-vm, cpu: core2}\n- {name: new, cpu: icelake-server}\n"
HASWELL = "hosts:\n- {name: mid, cpu: haswell}\n- {name: new, cpu: icelake-server}\n"

MAIN = "int main(void) { return 0; }\n"
#: Compiles only below AVX, which every machine that runs these tests has natively.
NO_AVX = "#ifdef __AVX__\n#error built for more than the fleet has\n#endif\n"
#: A program that prints the level that it was built for.
SAYS_LEVEL = """#include <stdio.h>
int main(void) {
#if defined __AVX2__ && (defined __AES__ || defined __ADX__)
  puts("native");
#elif defined __AVX2__
  puts("v3");
#else
  puts("v1");
#endif
  return 0;
}
"""


def launcher_for(folder, text, tier=None):
    return install(plan_of(folder, text), tier).launcher


def features_under(*command, **options):
    """What a compiler command enables."""
    macros = run(*command, "-E", "-dM", "-xc", "/dev/null", **options).stdout.split()
    return {name for name, feature in FEATURES.items() if feature.macro in macros}
