"""The guard: C that `archflags_guard` adds to a target, and the note by which we know it again."""

from __future__ import annotations

from archflags.binary.file import ElfFile, as_text
from archflags.binary.notes import read_notes
from archflags.errors import ArchflagsError
from archflags.isa.levels import Target
from archflags.plan.model import Plan
from archflags.runtime.selection import detection_code
from archflags.templating import fill

#: The owner and the type of the ELF note that templates/c/guard.c writes.
_NOTE = ("archflags", 1)


def generate(plan: Plan) -> str:
    """C, and C++ as well, that exits with a message on a CPU below the baseline."""
    return fill("c/guard.c", baseline=plan.baseline.name, cpu=detection_code([plan.baseline]))


def guarded_baseline(elf: ElfFile) -> Target | None:
    """The target below which the file's guard stops it, if it has a guard."""
    names = (note.data for note in read_notes(elf) if (note.owner, note.type) == _NOTE)
    try:
        return next((Target.parse(as_text(name).rstrip("\0")) for name in names), None)
    except ArchflagsError:
        # A later archflags may know more features.
        return None
