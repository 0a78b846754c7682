"""The root of every error that archflags reports to its user."""

from __future__ import annotations

import os
from collections.abc import Iterable


class ArchflagsError(Exception):
    """Bad input or a missing tool: where it is, the cause, and the way out."""

    #: The exit status that it leads to.
    status = 2

    def __init__(
        self,
        cause: str,
        hint: str | None = None,
        file: str | os.PathLike[str] | None = None,
        line: int | None = None,
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.hint = hint
        self.file = file
        self.line = line

    def at(self, file: str | os.PathLike[str], line: int | None = None) -> ArchflagsError:
        """Say where the error lies, unless it already names a file of its own."""
        if self.file is None:
            self.file, self.line = file, self.line or line
        return self

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part is not None)
        message = f"{place}: {self.cause}" if place else self.cause
        return f"{message}\n  {self.hint}" if self.hint else message


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the known names nearest to `word`, with a trailing space, or ''."""
    import difflib

    by_folded = {name.casefold(): name for name in known}
    near = difflib.get_close_matches(word.casefold()[:100], by_folded, n=3)
    return f"Did you mean {' or '.join(by_folded[name] for name in near)}? " if near else ""
