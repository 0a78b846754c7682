"""The `[tool.archflags]` table of the project that is being built."""

from __future__ import annotations

import json
import os
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from archflags.errors import ArchflagsError, did_you_mean
from archflags.files import parse_toml

#: Build backends run in the project's folder (PEP 517).
PYPROJECT = Path("pyproject.toml")

_UV_DEFAULT_KEYS = ["pyproject.toml", "setup.py", "setup.cfg"]
_EXAMPLES = {"fleet": "fleet.yaml", "backend": "mesonpy"}


class Table(NamedTuple):
    fleet: Path
    #: The backend that `archflags.backend` wraps.
    backend: str | None
    #: The project's `build-system.build-backend`.
    build_backend: str
    #: All of pyproject.toml.
    document: dict[str, Any]


def table_error(cause: str, hint: str, key: str | None = None) -> ArchflagsError:
    """An error at the line of one of the table's keys, or else of its heading."""
    text = PYPROJECT.read_text(encoding="utf-8", errors="replace")
    heading = re.search(r"(?im)^[ \t]*\[[^\n\]]*arch.?flag", text)
    start = heading.start() if heading else 0
    found = key and re.compile(rf"(?m)^[ \t\"']*{re.escape(key)}[ \t\"']*=").search(text, start)
    place = found or heading
    line = text.count("\n", 0, place.start()) + 1 if place else None
    return ArchflagsError(cause, hint, PYPROJECT, line)


def read_pyproject() -> dict[str, Any]:
    return parse_toml(PYPROJECT.read_bytes(), PYPROJECT)


def backend_of(document: dict[str, Any]) -> str:
    """The project's backend, or PEP 517's default."""
    system = document.get("build-system", {})
    return str(system.get("build-backend", "setuptools.build_meta:__legacy__"))


def _refuse_misspelt_heading(document: dict[str, Any]) -> None:
    for prefix, tables in [
        ("", document),
        *((f"{key}.", value) for key, value in document.items()),
    ]:
        for name, table in tables.items() if isinstance(tables, dict) else ():
            ours = re.fullmatch(r"arch.?flags?", name, re.IGNORECASE)
            if ours and isinstance(table, dict) and "fleet" in table:
                raise table_error(f"unknown table [{prefix}{name}]", "Write [tool.archflags].")


def _check(table: object) -> dict[str, str]:
    if not isinstance(table, dict):
        raise table_error("tool.archflags is not a table", "Write [tool.archflags].")
    for key, value in table.items():
        if key not in _EXAMPLES:
            hint = f"{did_you_mean(key, _EXAMPLES)}The keys are {' and '.join(_EXAMPLES)}."
            raise table_error(f"unknown key {key!r} in [tool.archflags]", hint, key)
        if not isinstance(value, str) or not value.strip():
            raise table_error(f"{key} needs a text", f'Write {key} = "{_EXAMPLES[key]}".', key)
    if "fleet" not in table:
        raise table_error("[tool.archflags] names no fleet", 'Add fleet = "fleet.yaml".')
    return table


def find_table() -> Table | None:
    """The table, or None where the project has not opted in."""
    data = PYPROJECT.read_bytes() if PYPROJECT.is_file() else b""
    if not re.search(rb"(?im)^[^#\n]*arch.?flags?[ \t\"']*[].=]", data):
        return None
    document = read_pyproject()
    if "archflags" not in document.get("tool", {}):
        _refuse_misspelt_heading(document)
        return None
    table = _check(document["tool"]["archflags"])
    return Table(Path(table["fleet"]), table.get("backend"), backend_of(document), document)


def require_uv_cache_keys(table: Table, inputs: list[Path], output: str) -> None:
    """`uv sync` starts no build, and so no hook, until a file in `cache-keys` changes."""
    # `uv build` always builds, and into a folder of the user's.
    is_sync = "UV" in os.environ and "builds-v" in output and os.path.exists("uv.lock")
    keys = table.document["tool"].get("uv", {}).get("cache-keys", [])
    globs = [key.get("file", "") if isinstance(key, dict) else key for key in keys]
    patterns = [os.path.normpath(glob).replace("**/", "*") for glob in globs]
    files = [Path(os.path.relpath(path)).as_posix() for path in inputs]
    missed = [file for file in files if not any(fnmatchcase(file, one) for one in patterns)]
    if (
        is_sync
        and missed
        and not os.path.exists("PKG-INFO")
        and "ARCHFLAGS_FLEET" not in os.environ
    ):
        # Listing any key replaces uv's own.
        listed = ([] if keys else _UV_DEFAULT_KEYS) + missed[:1]
        listed += dict.fromkeys(f"{os.path.dirname(file) or '.'}/*" for file in missed[1:])
        entries = ", ".join(f"{{ file = {json.dumps(file)} }}" for file in listed)
        raise table_error(
            f"uv would keep this build after a change to {missed[0]}",
            f"Under [tool.uv], {'add to' if keys else 'write'} cache-keys = [{entries}]",
        )
