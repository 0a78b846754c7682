"""Finding the compiled files of a build, whether or not a launcher saw them made."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import NamedTuple

from archflags.binary.archive import ARCHIVE_MAGIC
from archflags.binary.file import MAGIC
from archflags.launcher.generator import configure_check_patterns

OBJECT, LINKED, ARCHIVE, WHEEL, FOREIGN = "object", "linked", "archive", "wheel", "foreign"

_CANDIDATE = re.compile(r"[^.]+|.*\.(l?o|os|obj|a|so|whl|dll|exe|dylib|node|bin|out)|.*\.so\..*")
_SOURCE_OR_DATA = re.compile(r"\.([chdf]|[ch]pp|cc|py|js|json|txt|md|cmake|make|html|rs|go)$")
_DESTINATIONS = ("DESTDIR", "CARGO_TARGET_DIR", "GOBIN", "PREFIX")
_SYSTEM = re.compile(
    r"/|/(bin|dev|etc|lib\w*|proc|run|sbin|sys|usr)(/(?!(local/)?src/).*)?|/(opt|var)"
)
#: Version control, and archflags' own folder in a CMake build.
_NEVER_OUTPUT = {".git", ".hg", ".svn", "__pycache__", "_archflags"}
#: CMake's look at a compiler, and the libraries that Bazel brings along.
_SCRATCH = re.compile(r".*/CMakeFiles/[0-9][^/]*/.*|.*/external/bazel_tools/.*")
_PUBLISHED = re.compile(r".*((many|musl)linux.*|-any)\.whl")


class Compiled(NamedTuple):
    path: str
    kind: str
    status: os.stat_result

    @property
    def version(self) -> list[int]:
        """What changes when the file is built again."""
        return [self.status.st_mtime_ns, self.status.st_size]


def shown(path: str) -> str:
    relative = os.path.relpath(path)
    return path if relative.startswith("../..") else relative


def _kind(path: str) -> str | None:
    name = os.path.basename(path)
    if name.endswith((".o", ".os", ".lo", ".obj")):
        return OBJECT
    if name.endswith(".whl"):
        return WHEEL
    with open(path, "rb") as stream:
        head = stream.read(20)
    if head.startswith(MAGIC) and head[16:17] in (b"\2", b"\3"):
        return LINKED if head[4:5] == b"\2" and head[18:20] == b"\x3e\0" else FOREIGN
    if head.startswith((b"MZ\x90", b"MZx", b"\xcf\xfa\xed\xfe")):
        return FOREIGN
    return ARCHIVE if head.startswith(ARCHIVE_MAGIC) and name.endswith(".a") else None


def compiled_file(path: str, since: int = 0) -> Compiled | None:
    """The file, if it holds machine code and was made, changed or moved at `since` or later."""
    with suppress(OSError, ValueError):
        status = os.stat(path)
        is_check = any(fnmatchcase(path, pattern) for pattern in configure_check_patterns())
        is_wanted = status.st_ctime_ns >= since and not is_check and not _SCRATCH.match(path)
        if is_wanted and os.path.isfile(path) and (kind := _kind(path)):
            return Compiled(path, kind, status)
    return None


def _built_here(dist_info: os.DirEntry[str], since: int) -> Iterator[str]:
    """The files of an installed package that was built from source, and not downloaded."""
    with suppress(OSError):
        if since and dist_info.stat().st_ctime_ns >= since:
            with open(f"{dist_info.path}/WHEEL", errors="replace") as wheel:
                if not re.search(r"(?m)^Tag: .*-linux_x86_64", wheel.read()):
                    return
            with open(f"{dist_info.path}/RECORD", errors="surrogateescape") as record:
                for line in record:
                    yield os.path.normpath(f"{dist_info.path}/../{line.rsplit(',', 2)[0]}")


def _is_shared(folder: str) -> bool:
    """Whether other programs write there too, so that a new file need not be this build's."""
    others = (tempfile.gettempdir(), "/tmp", "/var/tmp", os.path.expanduser("~"))
    return bool(_SYSTEM.fullmatch(folder)) or folder in map(os.path.realpath, others)


def walk(roots: Iterable[str], since: int = 0) -> Iterator[os.DirEntry[str] | str]:
    """The files below these folders. Of installed packages, only those newly built from source."""
    pending, seen = [os.path.realpath(root) for root in roots], set()
    while pending:
        folder = pending.pop()
        if folder in seen:
            continue
        seen.add(folder)
        try:
            entries = list(os.scandir(folder))
        except OSError:
            continue
        names = {entry.name for entry in entries}
        packages = [entry for entry in entries if entry.name.endswith(".dist-info")]
        yield from (path for package in packages for path in _built_here(package, since))
        is_project = not names.isdisjoint(("pyproject.toml", "setup.py", "Makefile"))
        if not names.isdisjoint(("pyvenv.cfg", "conda-meta")):
            pending += _site_packages(folder)
            if not is_project:
                continue
        if not is_project and any(os.path.exists(f"{one.path}/INSTALLER") for one in packages[:1]):
            continue
        for entry in entries:
            with suppress(OSError):
                if entry.is_file(follow_symlinks=False):
                    yield entry
                elif entry.is_dir() and entry.name not in _NEVER_OUTPUT:
                    path = os.path.realpath(entry) if entry.is_symlink() else entry.path
                    pending += [] if _is_shared_below(folder, path, entry) else [path]


def _is_shared_below(folder: str, path: str, entry: os.DirEntry[str]) -> bool:
    if entry.is_symlink():
        return _is_shared(path) or f"{folder}/".startswith(f"{path}/")
    return folder == "/" and _is_shared(path)


def compiled_files(roots: Iterable[str], since: int = 0) -> list[Compiled]:
    def may_be_compiled(entry: os.DirEntry[str]) -> bool:
        with suppress(OSError):
            # A program may have any name, such as python3.11 or bench.x86_64.
            is_named = _CANDIDATE.fullmatch(entry.name)
            # pip saves the wheels that it downloads beside those that it builds.
            if _PUBLISHED.fullmatch(entry.name):
                return False
            if is_named or not _SOURCE_OR_DATA.search(entry.name):
                return entry.stat().st_ctime_ns >= since and bool(
                    is_named or entry.stat().st_mode & 0o100
                )
        return False

    paths = (os.fspath(e) for e in walk(roots, since) if isinstance(e, str) or may_be_compiled(e))
    return list(filter(None, (compiled_file(path, since) for path in dict.fromkeys(paths))))


def _site_packages(prefix: str) -> list[str]:
    import glob

    return glob.glob(f"{glob.escape(prefix)}/lib*/python*/[sd]*-packages")


def build_roots(command: Sequence[str], environ: Mapping[str, str]) -> list[str]:
    """Where a command may leave files: here, in the folders that it names, and in its Python."""
    words = [*command, *(part for word in command for part in re.split(r"""[\s=;&'"]+""", word))]
    words += [word[2:] for word in words if re.match("-[BCw].", word)]
    words += [environ.get(name, "") for name in _DESTINATIONS]
    named = {os.path.realpath(word) for word in words if word and os.path.isdir(word)}
    installers = [word for word in words if re.fullmatch(r"(.*/)?(pip|python|uv)[0-9.]*", word)]
    programs = filter(None, map(shutil.which, installers))
    prefixes = [os.path.dirname(os.path.dirname(os.path.abspath(path))) for path in programs]
    if installers:
        prefixes += [environ.get("VIRTUAL_ENV", ""), environ.get("CONDA_PREFIX", "")]
    packages = [folder for prefix in filter(None, prefixes) for folder in _site_packages(prefix)]
    here = os.getcwd()
    others = [path for path in named if not _is_shared(path) and not here.startswith(f"{path}/")]
    return [here, *sorted(others), *packages]
