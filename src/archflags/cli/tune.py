"""archflags tune"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated

import typer

from archflags.cli.common import FleetArgument, Format, FormatOption, print_json
from archflags.cli.tiers import RootOption


def command(
    fleet: FleetArgument,
    build: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="What builds the project.")
    ],
    bench: Annotated[
        str,
        typer.Option(metavar="'SHELL COMMAND'", help="What to time, in each built copy."),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The file for dispatch.tuning.")
    ],
    compilers: Annotated[
        list[str] | None,
        typer.Option(
            "--compiler", metavar="CC", help="Another GCC or Clang to try on hot sources."
        ),
    ] = None,
    compare: Annotated[
        str | None,
        typer.Option(
            metavar="REGEX",
            help="The lines of output that are the result, or its groups within them. "
            "Default: all but the numbers that vary between runs.",
        ),
    ] = None,
    check: Annotated[
        str | None,
        typer.Option(metavar="'SHELL COMMAND'", help="Prints the result after each run, untimed."),
    ] = None,
    minutes: Annotated[float, typer.Option(min=0, metavar="N", help="The most time.")] = 10,
    builds: Annotated[
        int, typer.Option(min=1, max=9999, metavar="N", help="The most builds.")
    ] = 100,
    max_noise: Annotated[
        float,
        typer.Option(min=0, metavar="PERCENT", help="Change nothing if runs scatter by more."),
    ] = 15,
    root: RootOption = None,
    format: FormatOption = Format.text,
) -> None:
    """Time a benchmark under several recipes, and write the best for dispatch.tuning.

    It builds clean copies of this folder, and reports whether each tier is worth shipping.

    \b
    Example:
      archflags tune fleet.yaml --bench ./bench --compiler clang -o tuning.yaml -- make
    """
    from archflags.errors import ArchflagsError
    from archflags.plan.resolve import load_plan
    from archflags.reporting import progress
    from archflags.tune.report import report_document, report_lines
    from archflags.tune.run import Request, tune

    if not bench.strip():
        raise ArchflagsError("--bench is empty", "Give the command to time, as in --bench ./bench.")
    plan = load_plan(fleet)
    limits = minutes, builds, max_noise / 100
    report = tune(
        plan, Request(build, bench, output, compilers or (), compare, check, *limits, root)
    )
    if format == Format.json:
        print_json(report_document(report))
    else:
        print(*report_lines(report), sep="\n")
    if not report.is_noisy:
        progress(f"wrote {output}")
        if not plan.fleet.tuning or plan.fleet.tuning.resolve() != output.resolve():
            name = os.path.relpath(output, fleet.parent)
            progress(f"builds obey it once {fleet} says `dispatch: {{tuning: {name}}}`")
