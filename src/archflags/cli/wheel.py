"""archflags wheel"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from archflags.cli.common import FleetArgument


def command(
    fleet: FleetArgument,
    project: Annotated[
        Path, typer.Argument(metavar="PROJECT_OR_SDIST", help="A project's folder, or its sdist.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the wheel.")
    ] = Path("dist"),
    settings: Annotated[
        list[str] | None,
        typer.Option("--config-setting", "-C", metavar="KEY=VALUE", help="For the build backend."),
    ] = None,
    no_isolation: Annotated[
        bool,
        typer.Option(
            "--no-isolation", "--no-build-isolation", help="Build with the packages installed here."
        ),
    ] = False,
    jobs: Annotated[
        int | None,
        typer.Option(
            "--jobs", "-j", min=1, metavar="N", help="Tiers at once. Default: one a core."
        ),
    ] = None,
    root: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The folder to copy for each build. Default: the git checkout, or the project.",
        ),
    ] = None,
    from_baseline: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Files that may differ by tier: ship the baseline's."),
    ] = None,
) -> None:
    """Build one wheel that holds every tier and picks one at import.

    It builds for the Python that runs archflags, and prints the wheel's path.

    \b
    Example:
      archflags wheel fleet.yaml . -o dist
    """
    import signal
    import sys

    from archflags.cache import cache_folder
    from archflags.files import write_text
    from archflags.plan.resolve import load_plan
    from archflags.tiers.commands import BuildError
    from archflags.wheel.backend import Options
    from archflags.wheel.make import make_wheel

    # Builds run in sessions of their own, so these must unwind as Ctrl-C does.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    options = Options(not no_isolation, settings or (), jobs, root, from_baseline or ())
    try:
        print(make_wheel(load_plan(fleet), project, output, options))
    except BuildError as error:
        log = cache_folder() / "failed-wheel.log"
        write_text(log, error.output)
        error.hint = f"The whole output is in {log}"
        raise
