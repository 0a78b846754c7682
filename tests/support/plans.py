"""Plans from fleet text, and what real compilers make of flags."""

import re

from archflags.isa.features import FEATURES
from archflags.plan.resolve import load_plan
from support import fleet_file, need, run

COMPILERS = ["gcc", "gcc-11", "clang-14", "clang-19"]


def plan_of(folder, text):
    return load_plan(fleet_file(folder, text))


def enabled_by(compiler, flags):
    """The features whose macros the compiler defines. Any warning fails."""
    output = run(need(compiler), "-Werror", *flags, "-E", "-dM", "-xc", "/dev/null").stdout
    macros = set(re.findall(r"#define (\w+)", output))
    return {name for name, feature in FEATURES.items() if feature.macro in macros}
