"""A setup.py's arguments, by the same code as in the module of `archflags emit setuptools`."""

from __future__ import annotations

import re

from archflags.build.bridge import write_module
from archflags.build.identify import compiler_named
from archflags.emit.launcher import generate_launcher
from archflags.emit.setuptools import msvc_steps
from archflags.errors import ArchflagsError
from archflags.plan.flags import flags_for
from archflags.plan.model import Plan
from archflags.templates.python.arguments import CompilerError, flags_of


def compile_args(plan: Plan, compiler: str | None = None) -> list[str]:
    """The flags for a program or `name@version`; by default, for setuptools' compiler."""
    if compiler and re.fullmatch(r"[^/]+@[^/]*", compiler):
        return flags_for(plan.baseline, compiler_named(compiler))
    try:
        return flags_of(compiler, generate_launcher(plan), msvc_steps(plan))
    except CompilerError as error:
        raise ArchflagsError(str(error)) from None


def cmake_args(plan: Plan) -> list[str]:
    return [f"-DCMAKE_PROJECT_INCLUDE={write_module(plan).as_posix()}"]
