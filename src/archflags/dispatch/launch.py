"""The compiler launcher behind `archflags_multiversion`: FLEET COMPILER... -o OBJECT -c SOURCE"""

from __future__ import annotations

import sys
from itertools import takewhile
from pathlib import Path

from archflags.dispatch.compiling import Request
from archflags.dispatch.flags import sort_flags
from archflags.dispatch.make import make_object
from archflags.plan.resolve import load_plan
from archflags.reporting import exit_on_error, progress


def _run(fleet: str, *command: str) -> None:
    words = list(takewhile(lambda word: not word.startswith(("-", "@")), command))
    flags = list(command[len(words) :])
    # Another call of archflags_multiversion may name the same source.
    compiler = [word for word in words if not Path(word).name.startswith("multiversion-")]

    def take(option: str) -> Path:
        """CMake puts these two options after the project's flags."""
        place = len(flags) - 1 - flags[::-1].index(option)
        flags.pop(place)
        return Path(flags.pop(place))

    source, output = take("-c"), take("-o")
    request = Request(load_plan(Path(fleet)), compiler, [source], sort_flags(flags, output))
    make_object(request, output, progress, has_siblings=True)


if __name__ == "__main__":
    with exit_on_error():
        _run(*sys.argv[1:])
