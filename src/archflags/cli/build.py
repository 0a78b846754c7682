"""archflags build"""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from archflags.cli.common import FleetArgument
from archflags.cli.tiers import FromBaselineOption, JobsOption, RootOption, StrictOption, building


def command(
    fleet: FleetArgument,
    build: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="The build to run.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the tree.")
    ],
    take: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="A result to take. Default: all under $DESTDIR."),
    ] = None,
    emulate: Annotated[
        bool,
        typer.Option(
            "--emulate",
            help="Show each tier's CPU to configure scripts that look at this one. Needs qemu.",
        ),
    ] = False,
    strict: StrictOption = False,
    jobs: JobsOption = None,
    root: RootOption = None,
    from_baseline: FromBaselineOption = None,
) -> None:
    """Run any build once a tier, and fuse the results into one tree.

    Each program and shared library in it picks its tier when it starts.

    \b
    Examples:
      archflags build fleet.yaml -o out -- sh -c './configure --prefix=/usr && make install'
      archflags build fleet.yaml -o out --take target/release/server -- cargo build --release
    """
    from archflags.plan.resolve import load_plan
    from archflags.tree.make import Options, make_tree

    if emulate:
        inner = ["exec", "--emulate", os.path.abspath(fleet), "--"]
        build = [sys.executable, "-m", "archflags", *inner, *build]
    with building("failed-build.log"):
        options = Options(take or (), strict, jobs, root, from_baseline or ())
        make_tree(load_plan(fleet), build, output, options)
