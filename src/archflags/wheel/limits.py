"""How large a project may be, given that every tier gets a copy."""

from __future__ import annotations

from archflags.errors import ArchflagsError

MOST_GIB = 16
MOST_FILES = 1_000_000


class Allowance:
    def __init__(self) -> None:
        self._bytes, self._files = MOST_GIB << 30, MOST_FILES

    def spend(self, name: str, size: int) -> None:
        self._bytes -= size
        self._files -= 1
        if min(self._bytes, self._files) < 0:
            raise ArchflagsError(
                f"the project passes the limit of {MOST_GIB} GiB or {MOST_FILES:,} files at {name}",
                "Move its data elsewhere, or build from its sdist.",
            )
