"""archflags exec"""

from __future__ import annotations

import os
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
    from archflags.enforce.execute import Runner, execute, held_command
    from archflags.enforce.supervise import end_as, supervise
    from archflags.launcher.environment import tier_being_built
    from archflags.plan.resolve import load_plan

    if build[0] == "--emulate":
        emulate, build = True, build[1:]
    words = build[1:] if build[:1] == ["--"] else build
    if not words:
        raise typer.BadParameter("give the build to run after --")
    plan, tier = load_plan(fleet), tier_being_built()
    run: Runner = supervise
    if emulate:
        from archflags.verify.configuring import run_as_target

        run = partial(run_as_target, tier or plan.baseline)
    end_as(run(held_command(plan, words, tier), os.environ) if tier else execute(plan, words, run))
