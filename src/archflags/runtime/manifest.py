"""How a selector names its tiers and their files, and the same record for a whole wheel."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping

from archflags.binary.file import ElfFile
from archflags.binary.notes import read_notes
from archflags.errors import ArchflagsError
from archflags.isa.levels import Target

#: In a wheel's .dist-info, for users' tools. `audit` goes by the selectors.
MANIFEST = "archflags.json"

#: The owner and the type of a selector's ELF note. It holds two C strings for each tier.
SELECTOR_NOTE = ("archflags", 16)

#: A selector runs the constructors and destructors of its library's build. To hide them from the
#: dynamic loader, this is added to the build's DT_INIT, DT_INIT_ARRAY and their kin.
DEFERRED_TAGS = 0x6AF10000


def selector_note(tiers: Mapping[Target, str]) -> bytes:
    return b"".join(os.fsencode(f"{target.name}\0{file}\0") for target, file in tiers.items())


def selector_tiers(elf: ElfFile) -> dict[Target, str] | None:
    """The file that a selector runs or opens for each tier, best first; None for other files.

    Each lies in the selector's folder, and tiers may share one. A host gets the first tier that
    it can run. Below the last, the selector stops with a message.
    """
    notes = (note.data for note in read_notes(elf) if (note.owner, note.type) == SELECTOR_NOTE)
    if (data := next(notes, None)) is None:
        return None
    words = os.fsdecode(data).split("\0")[:-1]
    names, files = words[::2], words[1::2]
    if not files or len(names) != len(files) or any("/" in file for file in files):
        raise elf.malformed("its list of tiers is damaged")
    try:
        return dict(zip(map(Target.parse, names), files, strict=True))
    except ArchflagsError as error:
        cause = f"it has a tier that this archflags does not know: {error.cause}"
        raise ArchflagsError(cause, "Upgrade archflags.", elf.name) from None


def manifest_text(tiers: Mapping[Target, Iterable[str]]) -> str:
    listed = [{"name": target.name, "files": sorted(files)} for target, files in tiers.items()]
    return json.dumps({"schema": 1, "tiers": listed}, indent=1) + "\n"
