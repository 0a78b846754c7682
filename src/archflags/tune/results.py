"""The benchmark's result: the part of its output that no recipe may change."""

from __future__ import annotations

import re
from itertools import zip_longest

from archflags.errors import ArchflagsError
from archflags.text import counted, shortened

#: Lines.
Result = list[str]

_WORD = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\da-fA-F])|\w+|\S")
_NUMBER = re.compile(r"[-+]?\.?\d[\d.eE+-]*")
_SAY = "Say what the result is with --compare REGEX or --check COMMAND."


class Comparison:
    """Unless the user has said what to compare, it is every word that repeated runs agree on."""

    def __init__(self, pattern: str | None, is_stated: bool) -> None:
        try:
            self._pattern = re.compile(pattern, re.MULTILINE) if pattern else None
        except re.error as error:
            raise ArchflagsError(f"--compare is not a regular expression: {error}") from None
        self._is_stated = is_stated
        self._timings: set[tuple[int, int]] = set()

    def result(self, output: str) -> Result:
        lines = output.splitlines()
        if self._pattern:
            found = filter(None, map(self._pattern.search, lines))
            lines = [" ".join(match.groups("")) or match.string for match in found]
        return lines

    def _differences(self, ours: Result, theirs: Result) -> list[tuple[int, int, str, str]]:
        return [
            (row, column, one, other)
            for row, lines in enumerate(zip_longest(ours, theirs, fillvalue=""))
            if lines[0] != lines[1]
            for column, (one, other) in enumerate(
                zip_longest(*map(_WORD.findall, lines), fillvalue="")
            )
            if one != other and (row, column) not in self._timings
        ]

    def change(self, result: Result, expected: Result) -> str | None:
        """The first line that differs, for a message."""
        for row, *_ in self._differences(result, expected)[:1]:
            new, old = ("".join(lines[row : row + 1]) for lines in (result, expected))
            return f"`{shortened(old, 60)}` became `{shortened(new, 60)}`"
        return None

    def learn(self, result: Result, earlier: Result) -> None:
        """Take in two results of one build."""
        if self._is_stated and not result:
            raise ArchflagsError(
                "the benchmark has no result to compare",
                "--compare must match a line of standard output, and --check must print something.",
            )
        for row, column, *words in self._differences(result, earlier):
            if self._is_stated or not all(map(_NUMBER.fullmatch, words)):
                raise ArchflagsError(
                    f"the result differs between runs of one build: {self.change(result, earlier)}",
                    "Leave timings out of it, and fix the seed." if self._is_stated else _SAY,
                )
            self._timings.add((row, column))

    def describe(self, result: Result) -> str:
        if self._is_stated:
            return f"the exit status and {counted(len(result), 'line')} of result"
        if not any(result):
            return f"only the exit status, as the benchmark prints nothing. {_SAY[:-1]}"
        varying = f", but for {counted(len(self._timings), 'number')} that changed from run to run"
        return f"the exit status and standard output{varying if self._timings else ''}"
