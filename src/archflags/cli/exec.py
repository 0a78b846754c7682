"""archflags exec"""

from __future__ import annotations

from typing import Annotated

import typer

from archflags.cli.common import FleetArgument

# Options after FLEET are the command's, even without `--`.
SETTINGS = {"allow_interspersed_args": False}


def command(
    fleet: FleetArgument,
    build: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="The build to run.")],
) -> None:
    """Run any build with its compilers held to the fleet's baseline, and check what it made.

    \b
    Example:
      archflags exec fleet.yaml -- make -j8
    """
    from archflags.enforce.execute import execute
    from archflags.enforce.supervise import end_as
    from archflags.plan.resolve import load_plan

    words = build[1:] if build[0] == "--" else build
    if not words:
        raise typer.BadParameter("give the build to run after --")
    end_as(execute(load_plan(fleet), words))
