"""A Python module with a setup.py's arguments, which needs no archflags."""

from __future__ import annotations

import inspect
import re

from archflags.catalog.compilers import FAMILIES, MACROS
from archflags.emit import cmake
from archflags.emit.toolchains import heading
from archflags.plan.flags import flag_steps
from archflags.plan.model import Plan
from archflags.templating import render
from archflags.toolchain.identify import recognise, setuptools_compiler


def _literal(text: str) -> str:
    """A Python string that keeps the text's lines."""
    escaped = (
        re.sub(r'\\|"(?=""|"?\Z)', r"\\\g<0>", text).replace("\r", "\\r").replace("\0", "\\x00")
    )
    return f'"""\\\n{escaped}"""'


def generate(plan: Plan) -> str:
    return render(
        "python/setuptools.py.j2",
        **heading(plan),
        steps=[(name, step) for name in FAMILIES for step in flag_steps(plan.baseline, name)],
        macros=MACROS,
        copied_functions=[inspect.getsource(setuptools_compiler), inspect.getsource(recognise)],
        fleet_cmake=_literal(cmake.fleet_part(plan, plan.fleet.path.name)),
        fixed_cmake=_literal(cmake.fixed_part()),
    )
