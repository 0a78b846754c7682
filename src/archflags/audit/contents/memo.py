"""Results that depend only on files' content, kept between audits."""

from __future__ import annotations

import hashlib
import os
import pickle
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from archflags.cache import cache_folder
from archflags.errors import ArchflagsError
from archflags.files import MIB, replacing

MOST_BYTES = 512 * MIB
_PRUNE_EVERY = 24 * 3600
#: The packages whose code and data decide a result.
_SOURCES = ("audit", "binary", "isa", "runtime")


def _edition() -> bytes:
    """The version, and the source too, since an install from git changes without it."""
    import iced_x86

    top = Path(__file__).parents[2]
    edition = hashlib.sha256(" ".join(vars(iced_x86.Code)).encode())
    sources = (path for name in _SOURCES for path in (top / name).rglob("*.*"))
    for path in sorted([*top.glob("*.py"), *sources]):
        if path.suffix in (".py", ".txt"):
            edition.update(path.read_bytes())
    return edition.digest()


class Memo:
    """A file for each result. One that cannot be read or written is just computed again."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._edition = folder, _edition()

    @classmethod
    def open(cls) -> Memo | None:
        with suppress(OSError, ArchflagsError):
            folder = cache_folder() / "audit"
            folder.mkdir(0o700, exist_ok=True)
            # Results are pickles, so only their own user may have written them.
            if os.name != "posix" or folder.stat().st_uid == os.getuid():
                return cls(folder)
        return None

    def _path(self, key: tuple[object, ...]) -> str:
        return f"{self._folder}/{hashlib.sha256(self._edition + ascii(key).encode()).hexdigest()}"

    def get(self, key: tuple[object, ...]) -> tuple[Any] | None:
        """The result alone in a tuple, since it may itself be None."""
        path = self._path(key)
        with suppress(OSError), open(path, "rb") as stream:
            digest, data = stream.read(32), stream.read()
            if hashlib.sha256(data).digest() == digest:
                os.utime(path)
                return (pickle.loads(data),)
        return None

    def put(self, key: tuple[object, ...], result: object) -> None:
        data = pickle.dumps(result)
        with suppress(ArchflagsError), replacing(Path(self._path(key))) as scratch:
            scratch.write_bytes(hashlib.sha256(data).digest() + data)

    def prune(self) -> None:
        """Once a day, drop the results that were used longest ago, down to the limit."""
        stamp = self._folder / "pruned"
        with suppress(OSError):
            if stamp.exists() and time.time() - stamp.stat().st_mtime < _PRUNE_EVERY:
                return
            stamp.touch()
            total = 0
            for entry in sorted(os.scandir(self._folder), key=lambda one: -one.stat().st_mtime):
                total += entry.stat().st_size
                if total > MOST_BYTES:
                    os.unlink(entry)
