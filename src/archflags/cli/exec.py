"""archflags exec"""

from __future__ import annotations

from functools import partial
from typing import Annotated

import typer

from archflags.cli.common import FleetArgument

# Options after FLEET are the command's, even without `--`.
SETTINGS = {"allow_interspersed_args": False}


def command(
    fleet: FleetArgument,
    build: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="The build to run.")],
    emulate: Annotated[
        bool,
        typer.Option(
            "--emulate",
            help="Show the baseline's CPU to configure scripts that look at this one. Needs qemu.",
        ),
    ] = False,
) -> None:
    """Run any build with its compilers held to the fleet's baseline, and check what it made.

    \b
    Example:
      archflags exec fleet.yaml -- make -j8
    """
    from archflags.enforce.execute import execute
    from archflags.enforce.supervise import end_as
    from archflags.plan.resolve import load_plan

    if build[0] == "--emulate":
        emulate, build = True, build[1:]
    words = build[1:] if build[:1] == ["--"] else build
    if not words:
        raise typer.BadParameter("give the build to run after --")
    plan = load_plan(fleet)
    if emulate:
        from archflags.verify.baseline import run_as_baseline

        end_as(execute(plan, words, partial(run_as_baseline, plan.baseline)))
    end_as(execute(plan, words))
