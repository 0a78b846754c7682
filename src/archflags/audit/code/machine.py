"""What is known of the registers and the stack at one point of a function."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import repeat
from typing import Any, NamedTuple

from iced_x86 import Register

from archflags.audit.code.cpuid import Reply, blurred

ARGUMENTS = (Register.RDI, Register.RSI, Register.RDX, Register.RCX, Register.R8, Register.R9)
CLOBBERED = (*ARGUMENTS, Register.RAX, Register.R10, Register.R11)
FLAGS = "flags"
#: How much a value says of the CPU: nothing; it is a constant that a test of the CPU picked; or it
#: was computed from CPUID. A picked constant may just start a count, so sums of it say nothing.
PLAIN, PICKED, COMPUTED = range(3)


class Pointer(NamedTuple):
    """What a register held on entry, plus an offset. For RSP, that is a place on the stack."""

    base: object
    offset: int

    def plus(self, distance: int) -> Pointer:
        return Pointer(self.base, self.offset + distance)


#: A number, which may be an address; or None, for one that is not known.
Value = int | Pointer | Reply | None


def grade_among(grades: Mapping[Any, int], places: Iterable[Hashable]) -> int:
    return max(filter(None, map(grades.get, places)), default=PLAIN) if grades else PLAIN


class Machine:
    """Its places are registers, `FLAGS`, and a `Pointer` for each byte of memory."""

    def __init__(self, values: dict[Hashable, Value], grades: dict[Hashable, int]) -> None:
        self.values, self.grades = values, grades

    @classmethod
    def on_entry(cls, grades: dict[Hashable, int]) -> Machine:
        return cls({one: Pointer(one, 0) for one in (*ARGUMENTS, Register.RSP)}, dict(grades))

    def copy(self) -> Machine:
        return Machine(dict(self.values), dict(self.grades))

    def put(self, place: Hashable, value: Value, grade: int) -> None:
        if value is None:
            self.values.pop(place, None)
        else:
            self.values[place] = value
        if grade:
            self.grades[place] = grade
        else:
            self.grades.pop(place, None)

    def memory(self) -> list[tuple[Pointer, int]]:
        """The bytes that have a grade."""
        return [(at, grade) for at, grade in self.grades.items() if isinstance(at, Pointer)]

    def grade_at(self, start: Pointer, size: int) -> int:
        base, first = start
        return grade_among(self.grades, zip(repeat(base), range(first, first + size)))

    def merge(self, other: Machine, behind: Callable[[Value], int], choice: int) -> bool:
        """Keep what holds on both ways here, and say whether that changed anything.

        A pointer whose value is lost, as in a loop, takes the grade of what lies `behind` it.
        Where two constants meet, they take the grade of the `choice` between the ways.
        """
        changed = False
        for place, grade in other.grades.items() - self.grades.items():
            if grade > self.grades.get(place, PLAIN):
                self.grades[place], changed = grade, True
        for place in {place for place, _ in other.values.items() ^ self.values.items()}:
            own, theirs = self.values.get(place), other.values.get(place)
            replies = [value for value in (own, theirs) if isinstance(value, Reply)]
            merged, held = blurred(*replies) if replies else None, self.grades.get(place, PLAIN)
            are_constants = isinstance(own, int) and isinstance(theirs, int)
            grade = held or max(behind(own), behind(theirs), choice * are_constants)
            if (merged, grade) != (own, held):
                self.put(place, merged, grade)
                changed = True
        return changed
