"""The part of a plan's tiers that a compiler and its assembler can build."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cache

from archflags.catalog.compilers import Compiler
from archflags.errors import ArchflagsError
from archflags.files import read_table
from archflags.isa.features import Features, closure, in_table_order, usable
from archflags.isa.levels import LEVELS, Target
from archflags.plan.flags import flags_for
from archflags.plan.model import Plan
from archflags.plan.tiers import best_first
from archflags.toolchain.identify import identify
from archflags.toolchain.programs import PAST_THE_SHIMS, run


@cache
def _instructions() -> dict[str, str]:
    return {row[0]: row[1] for row in read_table(__file__, "instructions.txt")}


def _builds(command: Sequence[str], compiler: Compiler, features: Features) -> bool:
    try:
        flags = flags_for(Target.covering(features), compiler)
    except ArchflagsError:
        return False
    lines = (_instructions()[name] for name in in_table_order(features) if name in _instructions())
    source = "".join(f'__asm__("{line}");\n' for line in lines)
    compile_it = [*command, *flags, "-c", "-x", "c", "-", "-o", os.devnull]
    return run(compile_it, input=source, env=os.environ | PAST_THE_SHIMS).returncode == 0


def buildable_tiers(
    plan: Plan, command: Sequence[str], flags: Sequence[str] = ()
) -> tuple[list[Target], list[str]]:
    """The targets, best first, and a message for each tier that lost extras or was dropped."""
    compiler = identify(command)
    flags_for(plan.baseline, compiler)
    assembling = ("-Wa,", "-B", "-fno-integrated-as", "-no-integrated-as")
    # -B may have its folder in the next word.
    after = zip(flags, ["", *flags], strict=False)
    command = [
        *command,
        *(flag for flag, last in after if flag.startswith(assembling) or last == "-B"),
    ]
    wanted = [tier.target for tier in plan.tiers]
    features = frozenset().union(*(target.features for target in wanted))
    above = features - plan.baseline.features
    if not above or _builds(command, compiler, features):
        return wanted, []

    # A full disk, or a broken assembler, is no reason to drop a tier.
    plain = [*command, "-c", "-x", "c", "-", "-o", os.devnull]
    run(plain, purpose="compile an empty file", env=os.environ | PAST_THE_SHIMS)
    able = usable(features - {n for n in above if not _builds(command, compiler, closure([n]))})
    targets, messages = [], []
    for target in wanted:
        left = Target.covering(target.features & able | plan.baseline.features)
        if not LEVELS[target.level] <= left.features:
            # Its hosts still deserve the best level that can be built.
            left = Target.covering(LEVELS[left.level] | plan.baseline.features)
        if left != target:
            lost = ", ".join(in_table_order(target.features - able))
            outcome = "is dropped" if left in wanted or left in targets else f"becomes {left.name}"
            messages.append(
                f"{compiler} or its assembler cannot build {lost}: tier {target.name} {outcome}"
            )
        if left == target or (left not in wanted and left not in targets):
            targets.append(left)
    return best_first(targets), messages
