"""The cache folder. Build folders record the paths of the shims in it, so these must last."""

from __future__ import annotations

import os
import re
import stat
import zlib
from pathlib import Path

from archflags.errors import ArchflagsError

_FALLBACKS = ("/var/tmp", "/tmp")


def digest(*parts: object) -> str:
    data = ascii(parts).encode()
    # hashlib would load OpenSSL, which costs the hooks more than all their own work.
    return f"{zlib.crc32(data):08x}{zlib.crc32(data[::-1]):08x}"


def _is_usable(folder: Path) -> bool:
    """Make and Autoconf split $CC at spaces, and sh passes over a shim that cannot be run."""
    try:
        # Under sudo, root must leave nothing in a user's home.
        owner = next(path for path in (folder, *folder.parents) if os.path.exists(path)).stat()
        is_ours = owner.st_uid == os.geteuid() or owner.st_mode & stat.S_ISVTX
        if not is_ours or not re.fullmatch(r"[\w/.+@-]+", str(folder), re.ASCII):
            return False
        folder.mkdir(0o700, parents=True, exist_ok=True)
        status = folder.stat()
        is_private = status.st_uid == os.geteuid() and not status.st_mode & stat.S_IWOTH
        can_run = not os.statvfs(folder).f_flag & getattr(os, "ST_NOEXEC", 0)
        return is_private and can_run and os.access(folder, os.W_OK)
    except OSError:
        return False


def cache_folder() -> Path:
    """A folder of the user's own, in which programs can be written and run."""
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(os.path.abspath(base), "archflags")
    if os.name != "posix":
        return folder
    for candidate in (folder, *(Path(top, f"archflags-{os.geteuid()}") for top in _FALLBACKS)):
        if _is_usable(candidate):
            return candidate
    raise ArchflagsError(
        "archflags can neither write and run its shims here, nor in /var/tmp",
        "Set XDG_CACHE_HOME to a folder of yours, not mounted noexec, with no space in it.",
        folder,
    )
