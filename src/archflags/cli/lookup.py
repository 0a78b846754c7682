"""`archflags lookup`: what names promise."""

from __future__ import annotations

import os
import sys
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from archflags.cli.common import Format, FormatOption, paint, print_json
from archflags.errors import ArchflagsError
from archflags.files import MIB
from archflags.isa.features import Features
from archflags.isa.levels import LEVELS, level_of, next_level
from archflags.reporting import progress

if TYPE_CHECKING:
    from archflags.catalog.cpu import Cpu

_INPUT_LIMIT = 8 * MIB


def command(
    names: Annotated[
        list[str],
        typer.Argument(
            metavar="NAME...",
            help="A model, microarchitecture, guest model or cloud instance. "
            "- reads one name a line from standard input.",
        ),
    ],
    output: FormatOption = Format.text,
) -> None:
    """Show the level and the features that a name promises.

    Exits with 1 if a name is unknown.

    \b
    Example:
      archflags lookup "Xeon Gold 5320" znver3 kvm64,+ssse3 aws/c5.large
    """
    answers = [(query, _answer(query)) for query in _queries(names)]
    if output is Format.json:
        print_json([_entry(query, answer) for query, answer in answers])
    else:
        for query, answer in answers:
            if isinstance(answer, ArchflagsError):
                progress(str(answer))
            else:
                print(f"{query}: {_describe(answer)}")
    if any(isinstance(answer, ArchflagsError) for _, answer in answers):
        raise typer.Exit(1)


def _queries(names: list[str]) -> Iterator[str]:
    for name in names:
        if name == "-":
            yield from filter(None, map(str.strip, _standard_input().splitlines()))
        else:
            yield os.fsencode(name).decode(errors="replace")


def _standard_input() -> str:
    data = sys.stdin.buffer.read(_INPUT_LIMIT + 1)
    if len(data) > _INPUT_LIMIT:
        raise ArchflagsError(
            f"standard input is over the limit of {_INPUT_LIMIT // MIB} MiB",
            "Give one name a line, and each name once (sort -u).",
        )
    return data.decode("utf-8-sig", "replace")


def _answer(query: str) -> Cpu | ArchflagsError:
    from archflags.catalog.lookup import cpu_named

    try:
        return cpu_named(query)
    except ArchflagsError as error:
        return error


def _entry(query: str, answer: Cpu | ArchflagsError) -> dict[str, object]:
    if isinstance(answer, ArchflagsError):
        return {"query": query, "error": str(answer)}
    return {
        "query": query,
        "name": answer.name,
        "level": level_of(answer.features),
        "features": sorted(answer.features),
        "usually": sorted(answer.usual - answer.features),
    }


def _describe(cpu: Cpu) -> str:
    level = level_of(cpu.features)
    lines = [f"{paint(level)} ({'guest model ' if cpu.virtual else ''}{cpu.name})"]
    lines += _listed("also has", cpu.features - LEVELS[level])
    lines += _listed("usually has", cpu.usual - cpu.features)
    if higher := next_level(level):
        lines += _listed(f"{higher} needs", LEVELS[higher] - cpu.features)
    return "\n".join(lines)


def _listed(label: str, features: Features) -> list[str]:
    head = f"  {label:<17}"
    return textwrap.wrap(
        " ".join(sorted(features)),
        width=100,
        initial_indent=head,
        subsequent_indent=" " * len(head),
        break_on_hyphens=False,
    )
