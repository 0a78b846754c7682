"""`archflags probe`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import typer

from archflags.errors import ArchflagsError


def command(
    script: Annotated[
        bool, typer.Option("--script", help="Print a POSIX sh script that makes the capture.")
    ] = False,
    check: Annotated[
        Path | None,
        typer.Option(metavar="FLEET", help="Exit 1 unless this machine runs the fleet's baseline."),
    ] = None,
) -> None:
    """Print this machine's capture, for `capture:` in a fleet file.

    It holds the CPU, the OS release, the libc and the names of the shared libraries.

    \b
    Example:
      archflags probe --script > probe.sh
      ssh node1 sh < probe.sh > captures/node1.txt
    """
    if script and check:
        raise ArchflagsError("--script and --check do different jobs", "Give only one of them.")
    if check:
        _check(check)
    elif script:
        from archflags.fleet.probe import probe_script

        # With the line ends of Windows, no sh would run it.
        sys.stdout.buffer.write(probe_script().encode())
    else:
        print(_capture(), end="")


def _capture() -> str:
    if sys.platform != "linux":
        from archflags.fleet.machine import capture_by_cpuinfo

        return capture_by_cpuinfo()
    from archflags.fleet.probe import probe_script
    from archflags.toolchain.programs import run

    return run(["/bin/sh", "-c", probe_script()]).stdout


def _check(fleet: Path) -> None:
    from archflags.fleet.machine import this_host
    from archflags.isa.features import in_table_order
    from archflags.plan.resolve import load_plan

    baseline = load_plan(fleet).baseline
    host = this_host()
    machine = f"This machine ({host.described}, {host.level})"
    if missing := in_table_order(baseline.features - host.features):
        print(
            f"{machine} cannot run the baseline, {baseline.name}: it lacks {', '.join(missing)}.\n"
            f"To build for it too, add the output of `archflags probe` to {fleet} as a capture."
        )
        raise typer.Exit(1)
    print(f"{machine} runs the baseline, {baseline.name}.")
