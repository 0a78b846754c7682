"""What the loader would load for a file: the libraries that ship with it, and those of the host.

The search follows ld.so(8), less LD_LIBRARY_PATH, which a file cannot count on.
"""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from archflags.audit.bundle import Binary, Bundle
from archflags.elf.file import ForeignError

#: What lies here on this machine says nothing of the host.
_SYSTEM_FOLDER = re.compile(r"(/usr)?/lib(64)?(/x86_64-linux-gnu)?")


class External(NamedTuple):
    """A library that is left to the host."""

    name: str
    needed_by: Binary
    #: A folder of the search path that no capture lists and that does not ship with the file.
    elsewhere: str | None


class Linkage(NamedTuple):
    #: The file itself comes first.
    loaded: list[Binary]
    external: list[External]


def _expanded(folder: str, binary: Binary) -> str:
    origin = os.path.dirname(binary.location)
    return os.path.normpath(folder.replace("${ORIGIN}", origin).replace("$ORIGIN", origin))


def _is_foreign(bundle: Bundle, folder: str, spelled: str) -> bool:
    """Whether the folder can hold more on the host than it does here."""
    if "ORIGIN" not in spelled:
        return True
    return bool(bundle.wheel) and not any(
        os.path.dirname(other.location) == folder for other in bundle.binaries
    )


def link(bundle: Bundle, root: Binary) -> Linkage:
    loaded, external = [root], []
    names: set[str | None] = set()
    #: The RPATH of a file and of all that led to it, as (folder, how it was spelt).
    inherited: dict[Binary, list[tuple[str, str]]] = {root: []}
    for binary in loaded:
        if binary.needs is None:
            continue
        dynamic = binary.needs.dynamic
        names.add(dynamic.soname)
        own = [
            (_expanded(spelled, binary), spelled) for spelled in dynamic.runpath or dynamic.rpath
        ]
        own = [
            entry for entry in own if not _SYSTEM_FOLDER.fullmatch(entry[0]) or "ORIGIN" in entry[1]
        ]
        passed_on = inherited[binary] if dynamic.runpath else own + inherited[binary]
        searched = own if dynamic.runpath else passed_on
        for name in dynamic.needed:
            if name in names:
                continue
            names.add(name)
            places = [(_expanded(os.path.dirname(name), binary), name)] if "/" in name else searched
            found = (
                bundle.find(os.path.join(folder, os.path.basename(name)))
                for folder, _ in places
                if os.path.isabs(folder)
            )
            library = next(
                (one for one in found if one and not isinstance(one.error, ForeignError)), None
            )
            if library is None:
                unseen = (
                    spelled for folder, spelled in places if _is_foreign(bundle, folder, spelled)
                )
                external.append(External(name, binary, next(unseen, None)))
            elif library not in inherited:
                inherited[library] = passed_on
                loaded.append(library)
    return Linkage(loaded, external)
