"""`archflags dispatch`"""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from archflags.cli.common import FleetArgument
from archflags.errors import ArchflagsError
from archflags.reporting import progress


def command(
    fleet: FleetArgument,
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE... [-- FLAGS...]",
            help="C and C++ sources, then the compiler's flags. Without an -O flag, -O3 is used.",
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The object to write.")],
    compiler: Annotated[
        str | None, typer.Option(help="GCC or Clang. Default: $CXX for C++, $CC, then cc.")
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option("--jobs", "-j", min=1, help="Compiles at once. Default: all cores."),
    ] = None,
) -> None:
    """Compile sources for every tier, into one object that runs the best one for its CPU.

    \b
    Example:
      archflags dispatch fleet.yaml kernels.c -o kernels.o -- -O3 -fPIC
    """
    from archflags.dispatch.compiling import CXX_SUFFIXES, Request
    from archflags.dispatch.flags import sort_flags
    from archflags.dispatch.make import make_object
    from archflags.plan.resolve import load_plan
    from archflags.toolchain.identify import compiler_command

    # The parser runs the words on both sides of `--` together.
    flags = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    sources = [Path(word) for word in words[: max(len(words) - len(flags), 0)]]
    if not sources:
        raise ArchflagsError("no source was given", "Name the sources before the `--`.")
    if compiler is None and all(source.suffix in CXX_SUFFIXES for source in sources):
        compiler = os.environ.get("CXX")
    driver = compiler_command(compiler)
    if not any(word.startswith("-O") for word in (*driver, *flags)):
        flags = ["-O3", *flags]
    make_object(
        Request(load_plan(fleet), driver, sources, sort_flags(flags, output), jobs),
        output,
        progress,
    )
