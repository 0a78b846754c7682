"""The cache folder. Build folders record the paths of the shims in it, so these must last."""

from __future__ import annotations

import os
import re
import stat
import zlib
from pathlib import Path

from archflags.errors import ArchflagsError


def digest(*parts: object) -> str:
    data = ascii(parts).encode()
    # hashlib would load OpenSSL, which costs the hooks more than all their own work.
    return f"{zlib.crc32(data):08x}{zlib.crc32(data[::-1]):08x}"


def _private_fallback() -> Path:
    folder = Path(f"/var/tmp/archflags-{os.getuid()}")
    folder.mkdir(0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise ArchflagsError(
            "other users can write to it",
            "Set XDG_CACHE_HOME to a writable folder whose path has no spaces.",
            folder,
        )
    return folder


def cache_folder() -> Path:
    """A writable folder whose path needs no quoting: Make and Autoconf split $CC at spaces."""
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(os.path.abspath(base), "archflags")
    if os.name != "posix":
        return folder
    if re.fullmatch(r"[\w/.+@-]+", str(folder)):
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError:
            return _private_fallback()
        if os.access(folder, os.W_OK):
            return folder
    return _private_fallback()
