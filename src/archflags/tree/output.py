"""Writing the tree into its folder, and knowing a folder that archflags made."""

from __future__ import annotations

import json
import os
import posixpath
import signal
import stat
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from archflags.cache import digest
from archflags.errors import ArchflagsError
from archflags.files import check_writable_folder, sha256_of
from archflags.text import shortened_list
from archflags.tiers.builder import Files
from archflags.tiers.folders import entries_below, remove_tree
from archflags.tiers.placement import HIDDEN_FOLDER
from archflags.tree.collect import copy_attributes, copy_file

#: Within the folder, while the new tree is written. A killed run may leave one.
_PARTIAL = ".archflags-partial-"
_RECORD = f"{HIDDEN_FOLDER}/tree-*.json"
_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


def _state(path: Path) -> str:
    if path.is_symlink():
        return f"link to {os.readlink(path)}"
    if not path.is_file():
        return "folder" if path.is_dir() else "special"
    return sha256_of(path).hex()


def _own_entries(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.iterdir()) if not path.name.startswith(_PARTIAL)]


def _recorded(record: Path) -> dict[str, str]:
    try:
        return dict(json.loads(record.read_bytes())["files"])
    except (ValueError, LookupError, TypeError):
        return {}


def check_replaceable(folder: Path) -> None:
    """It must be new, or empty, or hold nothing but what an earlier run wrote."""
    check_writable_folder(folder)
    if not folder.exists() or not (entries := _own_entries(folder)):
        return
    foreign = ArchflagsError(
        "it is not empty, and archflags did not make it", "Give -o a new folder.", folder
    )
    # Spares a walk through the whole of / or of a home folder.
    if Path.home().is_relative_to(folder.resolve()) or os.path.isdir(folder / "proc/self"):
        raise foreign
    found = {
        str(path.relative_to(folder)): path
        for entry in entries
        for path in (entry, *entries_below(entry))
        if "__pycache__" not in path.relative_to(folder).parts
    }
    records = {name: _recorded(path) for name, path in found.items() if path.match(_RECORD)}
    own = next((name for name, listed in records.items() if name in listed), None)
    if own is None:
        raise foreign
    listed = records[own]
    changed = [
        name
        for name, path in found.items()
        if name != own and (name not in listed or listed[name] != _state(path))
    ]
    if changed:
        raise ArchflagsError(
            f"since archflags made it, {shortened_list(changed)} changed or came in",
            "Remove the folder if nothing in it matters, or give -o a new one.",
            folder,
        )


def _write(files: Files, links: Mapping[str, str], beside: str, folder: Path) -> None:
    copies: dict[int, Path] = {}
    folders = []
    for name, source in sorted(files.items()):
        path, status = folder / name, source.lstat()
        path.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir() and not source.is_symlink():
            path.mkdir(exist_ok=True)
            folders.append((source, path))
        elif status.st_ino in copies:
            os.link(copies[status.st_ino], path, follow_symlinks=False)
        else:
            copy_file(source, path)
            copies[status.st_ino] = path
    for name, target in links.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(target)
    # Its name is the tree's own, so that the packages of two trees can be installed together.
    record = folder / beside / _RECORD.replace("*", digest(sorted(files)))
    record.parent.mkdir(exist_ok=True)
    record.touch()
    listed = {str(path.relative_to(folder)): _state(path) for path in entries_below(folder)}
    record.write_text(json.dumps({"schema": 1, "files": listed}, indent=1) + "\n", "ascii")
    for source, path in reversed(folders):
        copy_attributes(source, path)
        # Or only root could move it into place, and replace it later.
        path.chmod(path.stat().st_mode | stat.S_IWUSR)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _swap(folder: Path, new: Path, old: Path) -> None:
    moves = [(path, old / path.name) for path in _own_entries(folder)]
    moves += [(path, folder / path.name) for path in new.iterdir()]
    for done, (source, target) in enumerate(moves):
        try:
            source.rename(target)
        except OSError:
            for back, moved in reversed(moves[:done]):
                moved.rename(back)
            raise


def write_tree(files: Files, links: Mapping[str, str], main_file: str, folder: Path) -> None:
    """Replace the folder's content, and not the folder: it may be a mount, or someone's cwd."""
    check_replaceable(folder)
    made = [path for path in (folder, *folder.absolute().parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        partial = Path(tempfile.mkdtemp(prefix=_PARTIAL, dir=folder))
        new, old = partial / "new", partial / "old"
        new.mkdir()
        old.mkdir()
        _write(files, links, posixpath.dirname(main_file), new)
        with _uninterrupted():
            _swap(folder, new, old)
    finally:
        with _uninterrupted():
            for leftover in folder.glob(f"{_PARTIAL}*"):
                remove_tree(leftover)
            for path in made:
                with suppress(OSError):
                    path.rmdir()
