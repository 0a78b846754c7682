"""The Python API."""

from __future__ import annotations

import os
from pathlib import Path

from archflags.plan import model
from archflags.plan.resolve import load_plan


class Plan(model.Plan):
    """A resolved fleet, with the arguments that a setup.py needs."""

    __slots__ = ()

    def compile_args(self, compiler: str | None = None) -> list[str]:
        """The baseline's flags for a program or `name@version`; by default, setuptools' choice."""
        from archflags.build.arguments import compile_args

        return compile_args(self, compiler)

    def cmake_args(self) -> list[str]:
        """Arguments for `cmake` that hold a project to the baseline, whatever flags it sets."""
        from archflags.build.arguments import cmake_args

        return cmake_args(self)


def resolve(fleet: str | os.PathLike[str]) -> Plan:
    """Read a fleet file. Raises ArchflagsError, with the file, line and cause, if it is bad."""
    return Plan(*load_plan(Path(fleet)))
