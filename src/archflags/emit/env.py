"""A file for sh to source, after which the shell's builds obey the fleet."""

from __future__ import annotations

from archflags.emit import tripwire
from archflags.emit.cargo import rust_flags
from archflags.emit.carried import carried_launcher
from archflags.emit.cmake import LAUNCHER_VARIABLES
from archflags.emit.go import go_level
from archflags.emit.heading import heading
from archflags.emit.launcher import COMPILER_STEMS
from archflags.emit.render import render
from archflags.plan.model import Plan


def generate(plan: Plan) -> str:
    return render(
        "toolchains/env.sh.j2",
        **heading(plan),
        **carried_launcher(plan),
        # By this name the launcher knows the folder, and takes it off PATH.
        shims="archflags-shims-env",
        stems=COMPILER_STEMS,
        launcher_variables=LAUNCHER_VARIABLES,
        tripwire=tripwire,
        rust_flags=rust_flags(plan.baseline),
        go_level=go_level(plan.baseline),
    )
