"""The CMake module: one fleet's facts, then a fixed part that carries the launcher."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path

from archflags.files import write_text
from archflags.launcher.environment import CMAKE_LAUNCHERS, launcher_settings, shell_word
from archflags.launcher.generator import launcher_facts, launcher_id, launcher_rules
from archflags.launcher.install import fleet_home, support_files
from archflags.plan.flags import flag_steps
from archflags.plan.model import Plan
from archflags.runtime.selection import feature_rows
from archflags.templating import TEMPLATES, fill
from archflags.text import shortened

#: Where ArchFlags.cmake is.
MODULE_FOLDER = TEMPLATES / "cmake"

_FUNCTIONS = ("write", "hold", "check", "python", "guard", "multiversion", "verify")


def literal(text: str) -> str:
    """A bracket argument, in which CMake expands nothing."""
    equals = "="
    while f"]{equals}]" in f"{text}]":
        equals += "="
    # CMake skips a line break that follows the bracket.
    opening = f"[{equals}[" + "\n" * ("\n" in text)
    return f"{opening}{text}]{equals}]"


def _literals(texts: Iterable[object]) -> str:
    return " ".join(literal(str(text)) for text in texts)


def fleet_part(plan: Plan, fleet: str) -> str:
    """The module's first screen. `fleet` is the path by which it looks for the fleet file."""
    facts = launcher_facts(plan)
    msvc_steps = [
        f"{step.since[0] * 100 + (*step.since, 0)[1]} {step.flags[0]}"
        for step in flag_steps(plan.baseline, "msvc")
    ]
    return fill(
        "cmake/module.cmake",
        fleet_comment=shortened(plan.fleet.path.name, 100),
        fleet=literal(fleet),
        baseline=plan.baseline.name,
        tiers="\n    ".join(tier.target.name for tier in plan.tiers),
        id=launcher_id(facts),
        msvc_steps=" ".join(msvc_steps),
        launcher_facts=literal(facts),
        guard_facts=literal(f"{feature_rows([plan.baseline])}\n"),
    )


def fixed_part() -> str:
    exports = [
        f'export {name}={shell_word(value)}${{{name}:+{shlex.quote(separator)}"${name}"}}'
        for name, value, separator, *_ in launcher_settings()
        if separator
    ]
    files = [
        fill("cmake/file.cmake", names=" ".join(names), text=literal(text))
        for names, text in support_files().items()
    ]
    functions = [f"cmake/{name}.cmake" for name in _FUNCTIONS]
    # CMake fills in these two from the fleet's part.
    cpu = fill("c/cpu.h", count="1", features="@guard_facts@")
    return fill(
        "cmake/fixed.cmake",
        functions=fill(*functions, launcher_variables="\n      ".join(CMAKE_LAUNCHERS)),
        files="".join(files),
        launcher=literal(launcher_rules()),
        rules=literal(fill("cmake/rules.sh", exports="\n".join(exports))),
        guard=literal(fill("c/guard.c", baseline="@baseline@", cpu=cpu)),
    )


def generate(plan: Plan) -> str:
    """The module to commit: it needs no Python, and names no path of this machine."""
    return f"{fleet_part(plan, plan.fleet.path.name)}\n{fixed_part()}"


def generate_local(plan: Plan) -> str:
    """The module for one configure, which knows where the fleet and its captures are."""
    fleet = plan.fleet
    files = [os.path.abspath(path) for path in (fleet.path, *fleet.captures)]
    inputs = fill(
        "cmake/inputs.cmake", files=_literals(files), patterns=_literals(fleet.capture_patterns)
    )
    return f"{fleet_part(plan, files[0])}\n{fixed_part()}\n{inputs}"


def write_module(plan: Plan) -> Path:
    """Write a file for CMAKE_PROJECT_INCLUDE into the cache, which applies the fleet."""
    path = fleet_home(plan) / "archflags.cmake"
    text = fill(
        "cmake/apply.cmake",
        python=literal(sys.executable),
        functions=literal((MODULE_FOLDER / "ArchFlags.cmake").as_posix()),
        fleet=literal(Path(os.path.abspath(plan.fleet.path)).as_posix()),
        id=path.parent.name,
    )
    write_text(path, text)
    write_text(path.with_name("resolved.cmake"), generate_local(plan))
    path.with_name("resolved.cmake").touch()
    return path
