"""Which installed package each file of a tree belongs to, by the package managers' own lists."""

from __future__ import annotations

import csv
import json
import posixpath
import re
import struct
from collections.abc import Collection, Iterator
from contextlib import closing, suppress

from archflags.audit.contents.store import Store
from archflags.audit.contents.tree import File, Tree
from archflags.text import grouped

_LISTS = re.compile(
    r"(?P<dpkg>/var/lib/dpkg/(?:info/[^/]+\.list|status\.d/[^/]+\.md5sums))$"
    r"|(?P<apk>/lib/apk/db/installed)$|(?P<rpm>/rpmdb\.sqlite)$"
    r"|(?P<conda>/conda-meta/[^/]+\.json)$|(?P<python>/[^/]+\.dist-info/RECORD)$"
)
#: Most files of most packages. To leave them out keeps the remembered lists short.
_NOT_CODE = re.compile(r"\.(pyc?|pyi|h|hpp|html|txt|json|mo|pm|png|rst|md|js)$|/share/(man|zone)")
_RPM_NAME, _RPM_FOLDER_NUMBERS, _RPM_FILE_NAMES, _RPM_FOLDERS = 1000, 1116, 1117, 1118
#: Pairs of a package, or "" for the one that the list is named after, and a path.
_Owned = list[tuple[str, str]]


def _lines(data: bytes) -> list[str]:
    return data.decode("utf-8", "surrogateescape").splitlines()


def _of_one(paths: Collection[str]) -> _Owned:
    return [("", path) for path in paths if not _NOT_CODE.search(path)]


def _dpkg(data: bytes) -> _Owned:
    return _of_one([re.sub(r"^[0-9a-f]{32}  ", "/", line) for line in _lines(data)])


def _python(data: bytes) -> _Owned:
    return _of_one([row[0] for row in csv.reader(_lines(data)) if row])


def _conda(data: bytes) -> _Owned:
    return _of_one(json.loads(data)["files"])


def _apk(data: bytes) -> _Owned:
    owned, last = [], {"P": "", "F": ""}
    for key, _, value in (line.partition(":") for line in _lines(data)):
        last[key] = value
        if key == "R":
            owned.append((last["P"], f"/{last['F']}/{value}"))
    return owned


def _rpm_header(header: bytes) -> _Owned:
    (count,) = struct.unpack_from(">I", header)
    rows = struct.iter_unpack(">I4xII", header[8 : 8 + 16 * count])
    tags = {tag: (8 + 16 * count + offset, length) for tag, offset, length in rows}
    if _RPM_FILE_NAMES not in tags:
        return []

    def strings(tag: int) -> list[str]:
        at, length = tags[tag]
        return header[at:].decode("utf-8", "surrogateescape").split("\0", length)[:length]

    at, length = tags[_RPM_FOLDER_NUMBERS]
    numbers, folders = struct.unpack_from(f">{length}I", header, at), strings(_RPM_FOLDERS)
    paths = [folders[n] + name for n, name in zip(numbers, strings(_RPM_FILE_NAMES), strict=True)]
    package = strings(_RPM_NAME)[0]
    return [(package, path) for _, path in _of_one(paths)]


def _rpm(path: str) -> _Owned:
    # Python may be built without sqlite3.
    with suppress(ImportError):
        import sqlite3
        from urllib.parse import quote

        address = f"file:{quote(path, errors='surrogateescape')}?immutable=1"
        with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as database:
            headers = database.execute("select blob from Packages")
            return [pair for (header,) in headers for pair in _rpm_header(header)]
    return []


def _owned(store: Store, location: str, file: File, manager: str) -> Iterator[tuple[str, str]]:
    folder, name = posixpath.split(location)
    package = {
        "dpkg": name.rpartition(".")[0].partition(":")[0],
        "conda": name.rsplit("-", 2)[0],
        "python": posixpath.basename(folder).partition("-")[0],
    }.get(manager, "")
    readers = {"dpkg": _dpkg, "apk": _apk, "conda": _conda, "python": _python}
    # A damaged list costs only the grouping of the report.
    with suppress(ValueError, LookupError, TypeError, RecursionError, csv.Error, struct.error):
        if manager == "rpm":
            owned = store.from_path(file, _rpm)
        else:
            owned = store.from_bytes(file, readers[manager])
        top = posixpath.dirname(folder)
        yield from ((own or package, posixpath.join(top, path)) for own, path in owned)


def find_owners(
    tree: Tree, store: Store, files: Collection[tuple[str, File]], wanted: Collection[str]
) -> dict[str, str]:
    """The package of each wanted location that has one. `files` are those of the tree."""
    names, owners = grouped(wanted, posixpath.basename), {}
    for location, file in files:
        if (found := _LISTS.search(location)) and (file.path or file.digest):
            for package, path in _owned(store, location, file, found.lastgroup or ""):
                if posixpath.basename(path) in names:
                    owners[tree.resolve(path)] = package
    return owners
