"""The CMake module, which carries the launcher inside it."""

from __future__ import annotations

import os
from collections.abc import Iterable

from archflags.emit import tripwire
from archflags.emit.launcher import generate_launcher, launcher_id
from archflags.emit.render import TEMPLATES, fill
from archflags.plan.flags import flag_steps
from archflags.plan.model import Plan
from archflags.text import shortened

#: Where ArchFlags.cmake is.
MODULE_FOLDER = TEMPLATES / "cmake"

#: The environment variables from which CMake takes a new build folder's launchers.
LAUNCHER_VARIABLES = tuple(
    f"CMAKE_{language}_COMPILER_LAUNCHER" for language in ("C", "CXX", "Fortran", "CUDA")
)

_FUNCTIONS = ("write", "hold", "python", "guard", "multiversion", "verify")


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


def _module(plan: Plan, fleet: str, guard: str) -> str:
    launcher = generate_launcher(plan)
    shared = {
        "launcher_variables": " ".join(LAUNCHER_VARIABLES),
        "search_paths": " ".join(tripwire.SEARCH_PATHS),
        "clang_edit": tripwire.CLANG_EDIT,
        "header": tripwire.HEADER,
        "stand_ins": " ".join(tripwire.STAND_INS),
    }
    msvc_steps = [
        f"{step.since[0] * 100 + (*step.since, 0)[1]};{step.flags[0]}"
        for step in flag_steps(plan.baseline, "msvc")
    ]
    return fill(
        "cmake/module.cmake",
        fleet_comment=shortened(plan.fleet.path.name, 100),
        functions=fill(*(f"cmake/{name}.cmake" for name in _FUNCTIONS), **shared),
        fleet=literal(fleet),
        baseline=plan.baseline.name,
        tiers=";".join(tier.target.name for tier in plan.tiers),
        id=launcher_id(launcher),
        msvc_steps=";".join(msvc_steps),
        guard=literal(guard),
        tripwire=literal(tripwire.stand_in()),
        tripwire_header=literal(tripwire.header()),
        rules=literal(fill("cmake/rules.sh", **shared)),
        launcher=literal(launcher),
    )


def generate(plan: Plan) -> str:
    """The module to commit: it needs no Python, and names no path of this machine."""
    from archflags.emit import guard

    return _module(plan, plan.fleet.path.name, guard.generate(plan))


def generate_local(plan: Plan) -> str:
    """The module for one configure: it knows where the fleet is, and asks for the guard if used."""
    fleet = plan.fleet
    files = [os.path.abspath(path) for path in (fleet.path, *fleet.captures)]
    inputs = fill(
        "cmake/inputs.cmake", files=_literals(files), patterns=_literals(fleet.capture_patterns)
    )
    return f"{_module(plan, files[0], '')}\n{inputs}"
