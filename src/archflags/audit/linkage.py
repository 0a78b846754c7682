"""What the loader would load for a file: the libraries that ship with it, and those of the host.

The search follows ld.so(8), less LD_LIBRARY_PATH, which a file cannot count on.
"""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from archflags.audit.bundle import Binary, Bundle
from archflags.elf.dynamic import Dynamic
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
    #: The libraries found by an absolute path on this machine, which the host must have there too.
    assumed: list[str]


class _Folder(NamedTuple):
    path: str
    spelled: str


def _folder(spelled: str, binary: Binary) -> _Folder:
    origin = os.path.dirname(binary.location)
    path = spelled.replace("${ORIGIN}", origin).replace("$ORIGIN", origin)
    return _Folder(os.path.normpath(path), spelled)


def _search_path(spellings: tuple[str, ...], binary: Binary) -> list[_Folder]:
    folders = [_folder(spelled, binary) for spelled in spellings]
    return [
        folder for folder in folders if not _SYSTEM_FOLDER.fullmatch(folder.spelled.rstrip("/"))
    ]


def _may_hold(bundle: Bundle, folder: _Folder, name: str) -> bool:
    """Whether a folder in which we found no such library may have it on the host."""
    if "ORIGIN" not in folder.spelled or "$" in folder.path:
        return not os.path.isdir(folder.path) or os.path.exists(os.path.join(folder.path, name))
    own = (os.path.dirname(binary.location) for binary in bundle.binaries)
    return bool(bundle.wheel) and not folder.path.endswith(".libs") and folder.path not in own


def _find(bundle: Bundle, folders: list[_Folder], name: str) -> tuple[Binary, _Folder] | None:
    for folder in folders:
        found = bundle.find(os.path.join(folder.path, name)) if os.path.isabs(folder.path) else None
        if found and not isinstance(found.error, ForeignError):
            return found, folder
    return None


def link(bundle: Bundle, root: Binary) -> Linkage:
    linkage = Linkage([root], [], [])
    names: set[str | None] = set()
    #: For each file, the RPATH of all the files that led to it.
    inherited: dict[Binary, list[_Folder]] = {root: []}
    for binary in linkage.loaded:
        dynamic = binary.needs.dynamic if binary.needs else Dynamic({})
        names.add(dynamic.soname)
        rpath = _search_path(() if dynamic.runpath else dynamic.rpath, binary) + inherited[binary]
        searched = _search_path(dynamic.runpath, binary) if dynamic.runpath else rpath
        for needed in [needed for needed in dynamic.needed if needed not in names]:
            names.add(needed)
            within, name = os.path.split(needed)
            folders = [_folder(within, binary)] if within else searched
            if (found := _find(bundle, folders, name)) is None:
                unseen = (folder.spelled for folder in folders if _may_hold(bundle, folder, name))
                linkage.external.append(External(needed, binary, next(unseen, None)))
            elif found[0] not in inherited:
                inherited[found[0]] = rpath
                linkage.loaded.append(found[0])
                if "ORIGIN" not in found[1].spelled:
                    linkage.assumed.append(os.path.join(found[1].path, name))
    return linkage
