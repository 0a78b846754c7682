"""The paths of the command line, sorted into loose files, archives, images and roots."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from archflags.audit.bundle import Item
from archflags.audit.contents.formats import PLAIN, Format
from archflags.audit.contents.images import is_layout
from archflags.audit.contents.store import Store
from archflags.audit.contents.tree import DiskTree, File, file_on_disk
from archflags.audit.own_loader import brings_loader
from archflags.binary.file import MalformedError
from archflags.errors import ArchflagsError

WHAT_TO_GIVE = "Give programs, libraries, objects, packages, archives, images, or folders of them."


class Inputs(NamedTuple):
    items: list[Item]
    #: The names of the items that were named themselves, and not found in a folder.
    named: set[str]
    #: Folders that hold an image, and those that are the root of a system.
    layouts: list[str]
    roots: list[str]


def _item(path: str, real: Callable[[str], str] = os.path.realpath) -> Item:
    try:
        status = os.stat(path)
    except PermissionError:
        return Item(path, os.path.abspath(path), File(Format.NO_ACCESS, path=path))
    except OSError:  # A link to nowhere.
        return Item(path, os.path.abspath(path), File(Format.OTHER))
    file = file_on_disk(path, status) if stat.S_ISREG(status.st_mode) else File(Format.OTHER)
    return Item(path, real(path), file)


def _walk(top: str, inputs: Inputs, store: Store) -> Iterator[Item]:
    """Files come before links, so that a library goes by its real name."""
    found, closed = [], list[OSError]()
    for parent, folders, names in os.walk(top, onerror=closed.append):
        tree = DiskTree(os.path.abspath(parent))
        if {"index.json", "manifest.json"}.intersection(names) and is_layout(tree, store):
            inputs.layouts.append(parent)
        elif "etc" in folders and os.path.realpath(parent) != "/" and brings_loader(tree):
            inputs.roots.append(parent)
        else:
            found += [os.path.join(parent, name) for name in names]
            continue
        folders.clear()
    links, real_top = set(filter(os.path.islink, found)), os.path.realpath(top)
    # The walk follows no link, so only the top needs resolving.
    for path in sorted(set(found) - links):
        yield _item(path, lambda at: os.path.join(real_top, at[len(top) :].lstrip(os.sep)))
    yield from map(_item, sorted(links))
    for path in (error.filename for error in closed):
        yield Item(path, os.path.abspath(path), File(Format.NO_ACCESS, path=path))


def _named_file(path: str) -> Item:
    if not os.path.exists(path):
        raise ArchflagsError("there is no such file or folder", "Check the path.", path)
    item = _item(path)
    if item.file.format is Format.NO_ACCESS:
        raise ArchflagsError("cannot read it: Permission denied", "Check the path.", path)
    if not item.file.path:
        raise ArchflagsError("it is not a regular file", "Save it to a file, and give that.", path)
    if item.file.format is Format.MISNAMED:
        raise MalformedError(f"it is {Format.MISNAMED.value}", path)
    if item.file.format in PLAIN:
        raise ArchflagsError("it is not an ELF file, an archive or an image", WHAT_TO_GIVE, path)
    return item


def gather(paths: Sequence[Path], store: Store) -> Inputs:
    inputs, seen = Inputs([], set(), [], []), set()
    for given in map(str, paths):
        is_folder = os.path.isdir(given)
        inputs.named.update(() if is_folder else [given])
        for item in _walk(given, inputs, store) if is_folder else [_named_file(given)]:
            if item.location not in seen:
                seen.add(item.location)
                inputs.items.append(item)
    return inputs


def locations_within(root: str, paths: Sequence[Path]) -> list[str]:
    """For `--root`: each path may be spelt as this machine sees it, or as the root does."""
    if not os.path.isdir(root):
        raise ArchflagsError("there is no such folder", "Give --root an unpacked tree.", root)
    tree, locations = DiskTree(os.path.abspath(root)), []
    for path in paths:
        inside = os.path.relpath(path, root)
        is_outside = inside.partition("/")[0] == ".."
        location = tree.resolve(str(path) if is_outside else inside)
        if not (tree.file(location) or tree.is_folder(location)):
            hint = f"With --root, give paths within {root}, or none for all of it."
            raise ArchflagsError("there is no such file or folder in the root", hint, path)
        locations.append(location)
    return locations or ["/"]
