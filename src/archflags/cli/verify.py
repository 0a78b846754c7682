"""`archflags verify`"""

from __future__ import annotations

import os
from typing import Annotated

import typer

from archflags.cli.common import FleetArgument, Format, FormatOption, print_json
from archflags.errors import ArchflagsError
from archflags.reporting import progress
from archflags.text import counted

_LONGEST_TIMEOUT = 1_000_000


def command(
    fleet_file: FleetArgument,
    arguments: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="The command to run.")
    ],
    timeout: Annotated[
        float, typer.Option(metavar="S", help="Kill a run after this many seconds.")
    ] = 600,
    jobs: Annotated[
        int | None,
        typer.Option(
            "--jobs",
            "-j",
            min=1,
            metavar="N",
            help="Runs at once; 1 if they share files or ports. Default: one a core, at least 8.",
        ),
    ] = None,
    show_output: Annotated[
        bool, typer.Option("--show-output", help="Print every run's output, also on a pass.")
    ] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit 1 if a host's own tier could not be run.")
    ] = False,
    format: FormatOption = Format.text,
) -> None:
    """Run a command under qemu-user as each kind of host in the fleet.

    \b
    Example:
      archflags verify fleet.yaml -- python -c "import rdma_comm"
    """
    from archflags.fleet.load import load_fleet
    from archflags.verify import report
    from archflags.verify.input import shared_input
    from archflags.verify.launch import Command, without_forcing
    from archflags.verify.outcome import Outcome, strictly
    from archflags.verify.qemu import find_qemu
    from archflags.verify.runs import distinct_cpus, run_as_each

    if not 0 < timeout <= _LONGEST_TIMEOUT:
        hint = f"Give seconds: more than 0, and at most {_LONGEST_TIMEOUT}."
        raise ArchflagsError(f"--timeout cannot be {timeout:g}", hint)
    if not arguments[0]:
        raise ArchflagsError("the command's name is empty", "Give a command after `--`.")
    fleet = load_fleet(fleet_file)
    qemu = find_qemu()
    environment, removed = without_forcing(os.environ)
    for setting in removed:
        progress(
            f"ignoring {setting}, which forces a kernel choice; to keep it, set it with `-- env`"
        )
    groups = distinct_cpus(fleet)
    progress(f"running as {counted(len(groups), 'distinct CPU')}")
    to_run = Command(arguments, environment, timeout, shared_input())
    results = run_as_each(groups, to_run, qemu, jobs or max(8, len(os.sched_getaffinity(0))))
    if strict:
        results = list(map(strictly, results))

    if format is Format.json:
        print_json(report.as_json(results, fleet, removed))
    else:
        for line in report.as_lines(results, fleet, all_output=show_output):
            typer.echo(line.encode(errors="replace"))  # Paths need not be UTF-8.
    if any(result.outcome is not Outcome.passed for result in results):
        raise typer.Exit(1)
