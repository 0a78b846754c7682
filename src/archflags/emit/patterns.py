"""build.keep and build.drop as patterns of sh's `case`."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Iterable

# A class of plain characters is the only text that goes unquoted.
_WILDCARD = r"(\*+|\?|\[[!^]?[A-Za-z0-9_.-]+\])"


def _quoted(pattern: str) -> str:
    pieces = re.split(_WILDCARD, pattern)
    return "".join(
        piece.replace("[^", "[!").replace("**", "*") if index % 2 else piece and shlex.quote(piece)
        for index, piece in enumerate(pieces)
    )


def _alternatives(pattern: str) -> list[str]:
    """Patterns for a path that is relative below the fleet's folder, and absolute elsewhere."""
    path = posixpath.normpath(pattern) + ("/*" if pattern.endswith("/") else "")
    below = re.sub(r"^((\.\.|\*\*)/)+", "", path)
    # `*` crosses folders, so `**/` only adds the case of no folder at all.
    forms = dict.fromkeys([below.replace("/**/", "/"), below])
    # A bare name counts in any folder. Builds of an sdist or of a copy lie elsewhere.
    anywhere = "*/" if below != path or "/" not in path else "/*/"
    # `./` keeps a pattern such as `esac` from being read as a word of sh.
    return [_quoted(f"./{lead}{form}") for form in forms for lead in ("", anywhere)]


def matcher(patterns: Iterable[str]) -> str:
    """A command that succeeds if one of the patterns matches `$1`."""
    alternatives = [each for pattern in patterns for each in _alternatives(pattern)]
    if not alternatives:
        return "false"
    return f"case ./$1 in {' | '.join(alternatives)}) ;; *) false ;; esac"
