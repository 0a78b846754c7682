"""Turning a failed build's output into an error that shows the cause."""

from __future__ import annotations

import re
from pathlib import Path

from archflags.errors import ArchflagsError

_CONTEXT, _FROM_CAUSE, _TAIL, _WIDEST = 3, 40, 25, 500
_COMPILER_ERROR = re.compile(
    r"\S: (fatal )?error:|^error\[E\d+\]|undefined reference to|^CMake Error|: ERROR:",
    re.IGNORECASE,
)
_ILLEGAL = re.compile(r"Illegal instruction|SIGILL|(status|code[= ]|Error) ?(-4|132)\b")


class BuildError(ArchflagsError):
    def __init__(self, what: str, output: str) -> None:
        super().__init__(f"{what} failed:\n{_excerpt(output)}")
        #: The build ran its own code, which this machine's CPU could not execute.
        self.illegal_instruction = bool(_ILLEGAL.search(output))
        refusal = re.search(r"archflags: error: (\S+) cannot build x86-64", output)
        #: A compiler of the project's own choosing that does not know the tier's features.
        self.old_compiler = refusal[1] if refusal else None
        self.output = output


def _excerpt(output: str) -> str:
    """The first compiler error, which parallel jobs may have pushed far up, and the end."""
    lines = output.rstrip().splitlines()
    shown = set(range(max(len(lines) - _TAIL, 0), len(lines)))
    errors = [number for number, line in enumerate(lines) if _COMPILER_ERROR.search(line)]
    # Probes of the compiler fail on purpose, so the last error is shown as well.
    for cause in errors[:1] + errors[-1:]:
        shown.update(range(max(cause - _CONTEXT, 0), min(cause + _FROM_CAUSE, len(lines))))
    excerpt = []
    for number in sorted(shown):
        if number and number - 1 not in shown:
            excerpt.append("...")
        line = lines[number]
        excerpt.append(line if len(line) <= _WIDEST else f"{line[:_WIDEST]} ...")
    return "\n".join(f"  {line}" for line in excerpt)


def output_in(log: Path) -> str:
    return log.read_text("utf-8", "replace") if log.exists() else ""
