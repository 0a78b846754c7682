"""What is known to tell of the CPU, and what the trace of one function adds to that."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from archflags.audit.code.heuristics import threshold
from archflags.audit.code.machine import (
    PLAIN,
    Value,
)

RECORD_BYTES, GETTER_BYTES = threshold("record-bytes"), threshold("getter-bytes")

Grades = dict[Hashable, int]


@dataclass
class Facts:
    """What tells of the CPU, so far. Functions and variables go by their addresses."""

    #: Byte by byte.
    variables: dict[int, int] = field(default_factory=dict)
    #: The variables that hold such bytes, as the code that writes them counts.
    records: set[int] = field(default_factory=set)
    #: For each function, the registers that it gets.
    arguments: dict[int, Grades] = field(default_factory=lambda: defaultdict(dict))
    #: For each function, the registers that it returns, and the bytes that it fills, by argument.
    results: dict[int, Grades] = field(default_factory=dict)


@dataclass
class Trace:
    #: The address of each CPUID that it comes to.
    cpuids: set[int] = field(default_factory=set)
    #: The features whose bits it looks at, or hands on.
    tested: set[str] = field(default_factory=set)
    #: The address of each branch that the CPU decides.
    guards: set[int] = field(default_factory=set)
    #: It has anything to do with what the CPU has.
    knows: bool = False
    #: The CPU decides where one of its calls leads.
    picks: bool = False
    #: The offsets at which it stores what it knows in records, such as those on the heap.
    fields: set[int] = field(default_factory=set)
    #: It leaves what it knows in any other place where we cannot follow.
    escapes: bool = False
    #: Each callee, with the value of each of its arguments.
    passed: set[tuple[int, object, Value]] = field(default_factory=set)
    #: What it tells others. Constant arguments are kept apart from the rest.
    facts: Facts = field(default_factory=Facts)
    constants: dict[int, Grades] = field(default_factory=lambda: defaultdict(dict))
    steps: int = 0


def raise_to(grades: dict[Any, int], place: Hashable, grade: int) -> bool:
    higher = grade > grades.get(place, PLAIN)
    if higher:
        grades[place] = grade
    return higher
