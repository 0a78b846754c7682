"""`archflags check-build`, by which emitted files and the CMake module check what a build made."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated

import typer

from archflags.cli.common import FleetArgument
from archflags.reporting import progress


def command(
    fleet: FleetArgument,
    home: Annotated[Path, typer.Argument(help="The launcher's folder.")],
    path: Annotated[Path, typer.Argument(help="A linked file, or a build folder.")],
    quiet: Annotated[bool, typer.Option("--quiet", help="Print nothing on success.")] = False,
) -> None:
    """Judge a linked file, or all that has changed in a folder since it last passed."""
    from archflags.enforce.held import check_outputs
    from archflags.enforce.outputs import compiled_file, compiled_files
    from archflags.plan.resolve import load_plan

    plan, real, stamp = load_plan(fleet), os.path.realpath(path), home / "passed"
    if path.is_dir():
        files = compiled_files([real], stamp.stat().st_ctime_ns if stamp.exists() else 0)
    else:
        files = list(filter(None, [compiled_file(real)]))
    project = os.fsdecode((home / "fleet-folder").read_bytes()[:-1])
    roots = [real if path.is_dir() else os.getcwd(), project]
    checked = check_outputs(
        plan, files, roots, (home / "fleet-folder").stat().st_mtime_ns, home=home
    )
    checked.raise_problems(plan.fleet)
    if path.is_dir():
        stamp.touch()
    if not quiet:
        progress("\n  ".join(checked.summary(plan.baseline.name)))
