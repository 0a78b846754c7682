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
            help="C, C++ or Fortran sources, then the compiler's flags. Default: -O3.",
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The object to write.")],
    compiler: Annotated[
        str | None, typer.Option(help="GCC, Clang or icx. Default: $CC, $CXX or $FC.")
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option("--jobs", "-j", min=1, help="Compiles at once. Default: all cores."),
    ] = None,
    private_type: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A type that no other code looks inside. Repeatable."),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit 1 if a tier is left out, or may not link.")
    ] = False,
) -> None:
    """Compile sources for every tier, into one object that runs the best one for its CPU.

    \b
    Example:
      archflags dispatch fleet.yaml kernels.c -o kernels.o -- -O3 -fPIC
    """
    from archflags.dispatch.compiling import Request
    from archflags.dispatch.flags import sort_flags
    from archflags.dispatch.make import make_object
    from archflags.dispatch.sources import is_fortran
    from archflags.plan.resolve import load_plan
    from archflags.toolchain.identify import compiler_command
    from archflags.toolchain.suffixes import CXX

    # The parser runs the words on both sides of `--` together.
    flags = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    sources = [Path(word) for word in words[: max(len(words) - len(flags), 0)]]
    if not sources:
        raise ArchflagsError("no source was given", "Name the sources before the `--`.")
    if compiler is None and all(source.suffix in CXX for source in sources):
        compiler = os.environ.get("CXX")
    if compiler is None and any(map(is_fortran, sources)):
        compiler = os.environ.get("FC") or "gfortran"
    driver = compiler_command(compiler)
    if not any(word.startswith("-O") for word in (*driver, *flags)):
        flags = ["-O3", *flags]
    plan = load_plan(fleet)
    if set_aside := plan.fleet.set_aside_sentence():
        progress(set_aside)
    sorted_flags = sort_flags(flags, output)
    request = Request(plan, driver, sources, sorted_flags, output, jobs, private_type or ())
    make_object(request, progress, strict=strict)
