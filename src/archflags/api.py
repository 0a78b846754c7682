"""The Python API."""

from __future__ import annotations

import os
from pathlib import Path

from archflags.enforce.choice import chosen_fleet, this_machines_fleet
from archflags.plan import model
from archflags.plan.flags import flags_for
from archflags.plan.resolve import load_plan


class Plan(model.Plan):
    """A resolved fleet, with the arguments that a setup.py needs."""

    __slots__ = ()

    def compile_args(self, compiler: str | None = None) -> list[str]:
        """The baseline's flags for a program or `name@version`; by default, setuptools' choice."""
        from archflags.toolchain import identify

        try:
            found = identify.compiler_named(compiler or identify.setuptools_compiler())
        except identify.OtherTargetError:
            return []
        return flags_for(self.baseline, found)

    def cmake_args(self) -> list[str]:
        """Arguments for `cmake` that hold a project to the baseline, whatever flags it sets."""
        from archflags.emit.cmake import write_module

        return [f"-DCMAKE_PROJECT_INCLUDE={write_module(self).as_posix()}"]


def resolve(fleet: str | os.PathLike[str]) -> Plan:
    """Read a fleet file. Raises ArchflagsError, with the file, line and cause, if it is bad.

    ARCHFLAGS_FLEET names another in its place. Its `off` gives the plan for this machine.
    """
    return Plan(*load_plan(chosen_fleet(Path(fleet)) or this_machines_fleet(Path(fleet))))
