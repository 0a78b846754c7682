"""A build that failed: what its output says of the cause, and the part of it to show."""

from __future__ import annotations

import re
import subprocess
from pathlib import Path

from archflags.errors import ArchflagsError

# How many lines to show before a compiler's error, from it on, and at the end; and their width.
_CONTEXT, _FROM_CAUSE, _TAIL, _WIDEST = 3, 40, 25, 500
_COMPILER_ERROR = re.compile(
    r"\S: (fatal )?error:|^error\[E\d+\]|undefined reference to|^CMake Error|: ERROR:",
    re.IGNORECASE,
)
_ILLEGAL = re.compile(
    r"Illegal instruction|SIGILL|(status|code[= ]|Error) ?(-4|132|252)\b"
    # Go's runtime and glibc's loader check first.
    r"|can only be run on (AMD64 )?processors with|CPU ISA level is lower"
)


class BuildError(ArchflagsError):
    def __init__(self, what: str, output: str) -> None:
        super().__init__(f"{what} failed:\n{_excerpt(output)}")
        #: The build ran its own code, which this machine's CPU could not execute.
        self.illegal_instruction = bool(_ILLEGAL.search(output))
        self.compiler_failed = any(map(_COMPILER_ERROR.search, output.splitlines()))
        self.output = output
        #: The compilers that it ran, and that do not know the tier's features.
        self.old_compilers: set[str] = set()


def _excerpt(output: str) -> str:
    """The first compiler error, which parallel jobs may have pushed far up, and the end."""
    lines = output.rstrip().splitlines()
    shown = set(range(max(len(lines) - _TAIL, 0), len(lines)))
    errors = [number for number, line in enumerate(lines) if _COMPILER_ERROR.search(line)]
    # Configure checks fail on purpose, so the last error is shown as well.
    for cause in errors[:1] + errors[-1:]:
        shown.update(range(max(cause - _CONTEXT, 0), min(cause + _FROM_CAUSE, len(lines))))
    excerpt = []
    for number in sorted(shown):
        if number and number - 1 not in shown:
            excerpt.append("...")
        line = lines[number]
        excerpt.append(line if len(line) <= _WIDEST else f"{line[:_WIDEST]} ...")
    return "\n".join(f"  {line}" for line in excerpt)


def failed_build(what: str, log: Path, error: Exception) -> BuildError:
    """The error for a command whose output went to `log`."""
    output = log.read_text("utf-8", "replace") if log.exists() else ""
    if isinstance(error, subprocess.CalledProcessError):
        return BuildError(what, f"{output}[ended with status {error.returncode}]")
    return BuildError(what, f"{output}{error}")
