"""The compiler launcher behind `archflags_multiversion`.

Usage: [--strict] [--private-type=NAME]... [--together=SOURCE]... FLEET COMPILER... -o OUT -c SOURCE
"""

from __future__ import annotations

import os
import signal
import sys
from itertools import takewhile
from pathlib import Path

from archflags.dispatch.compiling import Request
from archflags.dispatch.flags import sort_flags
from archflags.dispatch.make import make_object
from archflags.files import replacing
from archflags.plan.resolve import load_plan
from archflags.process import prepare_process
from archflags.reporting import exit_on_error, progress
from archflags.toolchain.programs import PAST_THE_SHIMS, run


def _leave_empty(request: Request) -> None:
    """The object of the group's first source holds this one's code."""
    # An object without the marks of -fcf-protection would take them from the whole program.
    marks = filter(None, [request.flags.last(r"-fcf-protection.*")])
    depending = *request.flags.depending, "-MF", str(request.flags.depfile)
    with replacing(request.output) as scratch:
        empty = "-w", "-c", "-x", "c", "-", "-o", str(scratch)
        command = [*request.compiler, *marks, *depending, *empty]
        run(command, purpose="make an empty object", env=os.environ | PAST_THE_SHIMS)


def _run(*arguments: str) -> None:
    options = list(takewhile(lambda word: word.startswith("--"), arguments))
    fleet, *command = arguments[len(options) :]
    words = list(takewhile(lambda word: not word.startswith(("-", "@")), command))
    flags = command[len(words) :]
    # Another call of archflags_multiversion may name the same source.
    compiler = [word for word in words if not Path(word).name.startswith("multiversion-")]

    def take(option: str) -> Path:
        """CMake puts these two options after the project's flags."""
        place = len(flags) - 1 - flags[::-1].index(option)
        flags.pop(place)
        return Path(flags.pop(place))

    def values(option: str) -> list[str]:
        return [word.removeprefix(option) for word in options if word.startswith(option)]

    source, output = take("-c"), take("-o")
    request = Request(
        *(load_plan(Path(fleet)), compiler, [source], sort_flags(flags, output), output),
        private_types=values("--private-type="),
        has_siblings=True,
    )
    group = list(map(Path, values("--together=")))
    # Without a depfile, the build would not know that one object depends on the whole group.
    if group and request.flags.wants_lto and request.flags.depending:
        if not os.path.samefile(source, group[0]):
            _leave_empty(request)
            return
        request = request._replace(sources=group)
    make_object(request, progress, strict="--strict" in options)


if __name__ == "__main__":
    prepare_process()
    try:
        with exit_on_error():
            _run(*sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
