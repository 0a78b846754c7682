"""A Python module with a setup.py's arguments, which needs no archflags."""

from __future__ import annotations

import re

from archflags.catalog.compilers import Version
from archflags.emit import cmake
from archflags.emit.heading import heading
from archflags.emit.launcher import generate_launcher
from archflags.emit.render import fill, render
from archflags.plan.flags import flag_steps
from archflags.plan.model import Plan


def msvc_steps(plan: Plan) -> list[tuple[Version, list[str]]]:
    return [(step.since, step.flags) for step in flag_steps(plan.baseline, "msvc")]


def _literal(text: str) -> str:
    """A Python string that keeps the text's lines."""
    escaped = (
        re.sub(r'\\|"(?=""|"?\Z)', r"\\\g<0>", text).replace("\r", "\\r").replace("\0", "\\x00")
    )
    return f'"""\\\n{escaped}"""'


def generate(plan: Plan) -> str:
    launcher = generate_launcher(plan)
    start, end = cmake.generate(plan).split(launcher)
    return render(
        "python/setuptools.py.j2",
        **heading(plan),
        shared=fill("python/arguments.py"),
        msvc_steps=msvc_steps(plan),
        start=_literal(start),
        launcher=_literal(launcher),
        end=_literal(end),
    )
