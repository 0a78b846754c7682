"""Lists of hosts as Slurm writes them: `compute-[053-054,062],transfer-01`."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable

from archflags.errors import ArchflagsError
from archflags.fleet.model import check_number_of_hosts
from archflags.text import grouped, shortened

_SPAN = r"[0-9]{1,18}(?:-[0-9]{1,18})?"
_BRACKETS = rf"\[({_SPAN}(?:,{_SPAN})*)\]"


def _numbers(spans: str) -> list[str]:
    numbers: list[str] = []
    for span in spans.split(","):
        first, _, last = span.partition("-")
        if int(last or first) < int(first):
            raise ArchflagsError(f"the range {span} runs backwards", "Put the lower number first.")
        check_number_of_hosts(len(numbers) + int(last or first) - int(first) + 1)
        numbers += (str(n).zfill(len(first)) for n in range(int(first), int(last or first) + 1))
    return numbers


def names_in(hostlist: str) -> list[str]:
    if re.search(r"[\[\]]", re.sub(_BRACKETS, "", hostlist)):
        raise ArchflagsError(
            f"the list of nodes {shortened(hostlist, 60)!r} is cut short or malformed",
            "Save it with no column widths: sinfo -N -o '%N %f'.",
        )
    names: list[str] = []
    for item in re.findall(r"(?:[^,\[]+|\[[^\]]*\])+", hostlist):
        pieces = re.split(_BRACKETS, item)
        choices = [_numbers(piece) if i % 2 else [piece] for i, piece in enumerate(pieces)]
        check_number_of_hosts(len(names) + math.prod(map(len, choices)))
        names += map("".join, itertools.product(*choices))
    return names


def _spans(numbers: list[str]) -> str:
    runs: list[list[str]] = []
    for number in sorted(numbers, key=lambda number: (len(number), number)):
        if runs and number == str(int(runs[-1][-1]) + 1).zfill(len(runs[-1][0])):
            runs[-1][1:] = [number]
        else:
            runs.append([number])
    return ",".join("-".join(run) for run in runs)


def as_ranges(names: Iterable[str]) -> str:
    """Only a number at the end of a name goes into brackets, which every Slurm reads."""
    items = []
    for stem, group in grouped(sorted(set(names)), lambda name: name.rstrip("0123456789")).items():
        numbers = [name[len(stem) :] for name in group]
        ranged = [number for number in numbers if 0 < len(number) <= 9]
        items += [
            stem + number for number in numbers if len(ranged) < 2 or not 0 < len(number) <= 9
        ]
        items += [f"{stem}[{_spans(ranged)}]"] if len(ranged) > 1 else []
    return ",".join(items)
