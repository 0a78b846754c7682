"""archflags emit"""

from __future__ import annotations

import pkgutil
import shlex
import sys
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from archflags.cli.common import FleetArgument
from archflags.emit import KINDS
from archflags.errors import ArchflagsError
from archflags.files import write_text
from archflags.reporting import progress

Kind = Enum("Kind", {name: name for name in KINDS})  # type: ignore[misc]


def _is_current(path: Path, text: str) -> bool:
    # Reading as text forgives the CRLF that a Windows checkout adds.
    return path.is_file() and path.read_text("utf-8", "replace") == text


def _may_replace(path: Path) -> bool:
    """Every emitted file names the command that made it in its first line."""
    if not path.is_file():
        return True
    with path.open("rb") as stream:
        first = stream.readline(1000)
    return not first or b"Made by `archflags emit " in first


def command(
    kind: Annotated[Kind, typer.Argument(case_sensitive=False, help="What to write.")],
    fleet: FleetArgument,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="PATH", help="Default: standard output."),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and exit 1 if PATH is stale.")
    ] = False,
) -> None:
    """Write a file that holds a build to the fleet and needs no archflags.

    \b
    Example:
      archflags emit cmake fleet.yaml -o cmake/archflags.cmake
    """
    from archflags.plan.resolve import load_plan

    if check and output is None:
        raise ArchflagsError("--check needs a file to check", "Name it with -o PATH.")
    plan = load_plan(fleet)
    text = pkgutil.resolve_name(KINDS[kind.value])(plan)
    if output is None:
        sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
    elif check:
        if not _is_current(output, text):
            again = shlex.join(["archflags", "emit", kind.value, str(fleet), "-o", str(output)])
            progress(f"{output} is {'stale' if output.exists() else 'missing'}. Run: {again}")
            raise typer.Exit(1)
    elif not _may_replace(output):
        raise ArchflagsError("archflags did not write it", "Give -o another path.", output)
    else:
        write_text(output, text)
        progress(f"wrote {output} for {plan.baseline.name}")
        if set_aside := plan.fleet.set_aside_sentence():
            progress(set_aside)
