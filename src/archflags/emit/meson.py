"""A Meson native file whose compilers run through the launcher."""

from __future__ import annotations

from archflags.emit.cargo import rust_flags, rust_limits
from archflags.emit.carried import carried_launcher
from archflags.emit.heading import heading
from archflags.emit.render import render
from archflags.plan.model import Plan


def generate(plan: Plan) -> str:
    return render(
        "toolchains/meson.ini.j2",
        **heading(plan),
        **carried_launcher(plan),
        rust_flags=[*rust_flags(plan.baseline), *rust_limits(plan)],
    )
