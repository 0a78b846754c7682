"""`archflags exec`: a command under the shims, from its arguments to its summary."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence

from archflags.enforce.held import HeldBuild
from archflags.enforce.summary import flag_summary
from archflags.enforce.supervise import supervise
from archflags.isa.levels import Target
from archflags.launcher.install import install
from archflags.launcher.shims import VARIABLES, Shims
from archflags.plan.model import Plan
from archflags.reporting import progress

Runner = Callable[[Sequence[str], Mapping[str, str]], int]

_EARLIER_BUILD = (
    "an earlier build is here: if it was configured for this machine's CPU, start in a clean folder"
)
_NAMES_A_COMPILER = f"({'|'.join(VARIABLES)})=|-DCMAKE_(C|CXX|Fortran|CUDA)_COMPILER(:\\w+)?="


def held_command(plan: Plan, command: Sequence[str], tier: Target | None = None) -> list[str]:
    """The command, with shims for the compilers that it names and our part of its wheel cache."""
    installed = install(plan, tier)
    shims = Shims(installed, os.environ)
    is_installer = any(re.fullmatch(r"pip[0-9.]*|uv", os.path.basename(word)) for word in command)

    def held(before: str, word: str) -> str:
        if setting := re.match(_NAMES_A_COMPILER, word):
            return setting[0] + shims.for_command(word[setting.end() :])
        if is_installer and (before == "--cache-dir" or word.startswith("--cache-dir=")):
            return os.path.join(word, f"archflags-{installed.id}")
        return word

    first = shims.for_program(command[0]) if shims.is_compiler(command[0]) else command[0]
    return [first, *map(held, command, command[1:])]


def execute(plan: Plan, command: Sequence[str], run: Runner = supervise) -> int:
    """Run a build, and check what it made. The status is negative if a signal ended it."""
    with HeldBuild(plan, command, os.environ) as build:
        status = run(held_command(plan, command), {**os.environ, **build.variables})
        if status:
            build.close()
            lines = ["not checked: the build failed"]
            if any(path.endswith(".o") for path in build.stale):
                lines.append(_EARLIER_BUILD)
        else:
            checked = build.check()
            checked.raise_problems(plan.fleet)
            lines = checked.summary(plan.baseline.name)
    lines += [
        *flag_summary(plan, build.events, failed=status != 0),
        plan.fleet.set_aside_sentence(),
    ]
    progress("\n  ".join(filter(None, lines)))
    return status
