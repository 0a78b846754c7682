"""The entry point: load only the command that was asked for, and report errors."""

from __future__ import annotations

import importlib
import os
import sys
from typing import Annotated

import typer

from archflags import __version__
from archflags.errors import ArchflagsError
from archflags.process import prepare_process
from archflags.reporting import VERBOSE, exit_on_error

#: Each is a module beside this one, with a function `command` and maybe typer `SETTINGS` for it.
COMMANDS = (
    "resolve",
    "flags",
    "emit",
    "cmake-dir",
    "lookup",
    "probe",
    "exec",
    "dispatch",
    "build",
    "wheel",
    "tune",
    "audit",
    "verify",
)
#: What generated files call.
_HIDDEN = ("check-build",)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"archflags {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Show each program run and each flag changed.")
    ] = False,
) -> None:
    """One x86-64 build for a whole fleet: safe on the oldest host, fast on the newest.

    \b
    Example:
      archflags resolve fleet.yaml
    """
    if verbose:
        os.environ[VERBOSE] = "1"


def _application(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    asked = [word for word in arguments[:2] if word not in ("-v", "--verbose")][:1]
    for name in [name for name in (*COMMANDS, *_HIDDEN) if [name] == asked] or COMMANDS:
        module = importlib.import_module(f"archflags.cli.{name.replace('-', '_')}")
        app.command(name, context_settings=getattr(module, "SETTINGS", None))(module.command)
    return app


@exit_on_error()
def main() -> None:
    prepare_process()
    try:
        _application(sys.argv[1:])(prog_name="archflags")
    except OSError as error:
        file = os.fsdecode(error.filename) if error.filename else None
        raise ArchflagsError(str(error.strerror or error), file=file) from None
