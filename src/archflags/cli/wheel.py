"""archflags wheel"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated

import typer

from archflags.cli.common import FleetArgument
from archflags.cli.tiers import FromBaselineOption, JobsOption, RootOption, StrictOption, building


def command(
    fleet: FleetArgument,
    project: Annotated[
        Path,
        typer.Argument(
            metavar="PROJECT_OR_SDIST", help="A project's folder, its sdist, or NAME==VERSION."
        ),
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
    python: Annotated[
        str | None,
        typer.Option(
            "--python",
            metavar="PYTHON",
            help="The interpreter to build for. Default: archflags' own.",
        ),
    ] = None,
    strict: StrictOption = False,
    jobs: JobsOption = None,
    root: RootOption = None,
    from_baseline: FromBaselineOption = None,
) -> None:
    """Build one wheel that holds every tier and picks one at import, and print its path.

    \b
    Examples:
      archflags wheel fleet.yaml . -o dist
      archflags wheel fleet.yaml hnswlib==0.8.0 --python python3.9
    """
    from archflags.plan.resolve import load_plan
    from archflags.wheel.backend import Options
    from archflags.wheel.make import make_wheel

    options = Options(
        not no_isolation, settings or (), jobs, root, from_baseline or (), python, strict
    )
    with building("failed-wheel.log"):
        wheel = make_wheel(load_plan(fleet), project, output, options)
    # A folder's name need not be text.
    typer.echo(os.fsencode(wheel))
