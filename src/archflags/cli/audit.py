"""`archflags audit`."""

from __future__ import annotations

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from archflags.cli.common import FleetArgument, Format, FormatOption, paint, print_json
from archflags.errors import ArchflagsError
from archflags.reporting import progress


def command(
    fleet: FleetArgument,
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...", help="Executables, libraries, objects, archives, wheels or folders."
        ),
    ],
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 on `unknown` too.")] = False,
    output_format: FormatOption = Format.text,
) -> None:
    """Say which hosts a binary will fail on, and why, without running it.

    The verdict is ok, fails, likely-fails or unknown. The exit status is 1 on fails or
    likely-fails, and 2 if a file is malformed.

    \b
    Example:
      archflags audit fleet.yaml dist/*.whl
    """
    if not (find_spec("iced_x86") and find_spec("numpy")):
        raise ArchflagsError(
            "on this architecture, audit needs the extra archflags[audit]",
            "Install its packages: pip install iced-x86 numpy",
        )
    # numpy would start a thread for each core, for linear algebra that we never do.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from archflags.audit import model, report
    from archflags.audit.run import audit
    from archflags.fleet.load import load_fleet

    found = audit(load_fleet(fleet), paths, progress)
    if output_format is Format.json:
        print_json(report.json_report(found))
    else:
        print(report.text_report(found, paint))
    if found.errors:
        more = f" (and {len(found.errors) - 1:,} more)" if found.errors[1:] else ""
        raise ArchflagsError(found.errors[0] + more)
    if found.verdict != model.OK and (strict or found.verdict != model.UNKNOWN):
        raise typer.Exit(1)
