"""`archflags audit`."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from archflags.cli.common import FleetArgument, Format, FormatOption, paint, print_json
from archflags.errors import ArchflagsError
from archflags.process import import_numpy
from archflags.reporting import progress


def command(
    fleet: FleetArgument,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="PATH...",
            help="Programs, libraries, objects, packages, archives, container images or folders.",
        ),
    ] = None,
    root: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="An unpacked system with its own loader and libraries. PATH may then be left out.",
        ),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 on `unknown` too.")] = False,
    no_cache: Annotated[
        bool, typer.Option("--no-cache", help="Neither use nor keep the results of other audits.")
    ] = False,
    output_format: FormatOption = Format.text,
) -> None:
    """Say which hosts a binary or an image will fail on, and why, without running it.

    The verdict is ok, fails, likely-fails or unknown. The exit status is 1 on fails or
    likely-fails, and 2 if a file is malformed.

    \b
    Example:
      archflags audit fleet.yaml dist/*.whl
      archflags audit fleet.yaml image.tar
    """
    if not (paths or root):
        raise typer.BadParameter("give at least one, or --root DIR.", param_hint="PATH")
    if not (find_spec("iced_x86") and find_spec("numpy")):
        raise ArchflagsError(
            "on this architecture, audit needs the extra archflags[audit]",
            "Install its packages: pip install iced-x86 numpy",
        )
    import_numpy()
    from archflags.audit import model, report
    from archflags.audit.run import audit
    from archflags.fleet.load import load_fleet

    loaded = load_fleet(fleet)
    found = audit(loaded, paths or [], progress, root=root, cache=not no_cache)
    if output_format is Format.json:
        print_json({**report.json_report(found), "set_aside": loaded.set_aside_document()})
    else:
        print(f"{report.text_report(found, paint)}\n{loaded.set_aside_sentence()}".rstrip("\n"))
    if found.errors:
        more = f" (and {len(found.errors) - 1:,} more)" if found.errors[1:] else ""
        raise ArchflagsError(found.errors[0] + more)
    if found.verdict != model.OK and (strict or found.verdict != model.UNKNOWN):
        raise typer.Exit(1)
