"""`uv sync` starts no build, and so no hook, until a file in `tool.uv.cache-keys` changes."""

from __future__ import annotations

import os
from fnmatch import fnmatchcase

from archflags.hooks.table import Table


def unwatched_by_uv(table: Table, files: list[str]) -> list[str]:
    """Those of the files whose change uv would miss, in a project that uses uv."""
    keys = table.document["tool"].get("uv", {}).get("cache-keys", [])
    if not keys and not os.path.exists("uv.lock"):
        return []
    globs = [key.get("file", "") if isinstance(key, dict) else key for key in keys]
    patterns = [os.path.normpath(glob).replace("**/", "*") for glob in globs]
    return [file for file in files if not any(fnmatchcase(file, pattern) for pattern in patterns)]
