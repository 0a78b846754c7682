"""What the loader would load for a file: the libraries that ship with it, and those of the host."""

from __future__ import annotations

import os
from typing import NamedTuple

from archflags.audit.bundle import Binary, Bundle, is_system_folder
from archflags.binary.search import Folder, load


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


def _may_hold(bundle: Bundle, folder: Folder, name: str) -> bool:
    """Whether a folder in which we found no such library may have it on the host."""
    if is_system_folder(folder.path):
        return False
    if "ORIGIN" not in folder.spelled or "$" in folder.path:
        return not os.path.isdir(folder.path) or os.path.exists(os.path.join(folder.path, name))
    own = (os.path.dirname(binary.location) for binary in bundle.binaries)
    return bool(bundle.wheel) and not folder.path.endswith(".libs") and folder.path not in own


def link(bundle: Bundle, start: Binary) -> Linkage:
    loaded, lookups = load(bundle, start)
    linkage = Linkage(loaded, [], [])
    for lookup in lookups:
        name = os.path.basename(lookup.needed)
        if lookup.found_in is None:
            unseen = (at.spelled for at in lookup.folders if _may_hold(bundle, at, name))
            linkage.external.append(External(lookup.needed, lookup.by, next(unseen, None)))
        elif "ORIGIN" not in lookup.found_in.spelled:
            linkage.assumed.append(os.path.join(lookup.found_in.path, name))
    return linkage
