"""archflags flags"""

from __future__ import annotations

from typing import Annotated

import typer

from archflags.cli.common import FleetArgument


def command(
    fleet: FleetArgument,
    compiler: Annotated[
        str | None,
        typer.Option(help="A program (gcc-12) or a name and version (gcc@10.2). Default: $CC, cc."),
    ] = None,
) -> None:
    """Print the baseline's flags for one compiler, on one line.

    \b
    Example:
      cc $(archflags flags fleet.yaml) -O2 -c kernels.c
    """
    from archflags.plan.flags import flags_for
    from archflags.plan.resolve import load_plan
    from archflags.toolchain.identify import compiler_named

    print(*flags_for(load_plan(fleet).baseline, compiler_named(compiler)))
