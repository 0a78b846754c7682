"""Programs that say what they were built for, and refuse to start below it."""

from __future__ import annotations

import re

from archflags.audit.model import FAILS, Finding
from archflags.elf.file import ElfFile
from archflags.errors import ArchflagsError
from archflags.isa.features import Features
from archflags.isa.levels import Target
from archflags.text import some

_GUARD = b"archflags: this program was built for "


def _recorded(elf: ElfFile) -> tuple[str, str] | None:
    """The name of a target, and what enforces it."""
    if (section := elf.section(".go.buildinfo")) and (
        level := re.search(rb"\tGOAMD64=(v[234])", elf.contents(section))
    ):
        return f"x86-64-{level[1].decode()}", f"built with GOAMD64={level[1].decode()}"
    if section := elf.section(".rodata"):
        at = elf.find(_GUARD, section.offset, section.offset + section.size)
        if at >= 0 and (name := re.match(r"x86-64[\w.+-]*", elf.string(at + len(_GUARD)))):
            return name[0], f"its guard stops it below {name[0]}"
    return None


def recorded_findings(elf: ElfFile, cpus: tuple[Features, ...]) -> dict[Features, Finding]:
    name, why = _recorded(elf) or ("x86-64", "")
    try:
        needed = Target.parse(name).features
    except ArchflagsError:
        # A later archflags may know more features. The instructions still tell.
        return {}
    remedy = "Rebuild it under `archflags exec`, with this host in the fleet."
    return {
        cpu: Finding(FAILS, f"needs {some(sorted(needed - cpu))}: {why}", remedy)
        for cpu in cpus
        if not needed <= cpu
    }
