"""One build under the shims, from its command to its summary."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Sequence

from archflags.build.compilers import VARIABLES, Shims
from archflags.build.install import install
from archflags.build.shims import build_environment, cache_below
from archflags.build.summary import summarize
from archflags.build.supervise import supervise
from archflags.plan.model import Plan

_NAMES_A_COMPILER = f"({'|'.join(VARIABLES)})=|-DCMAKE_(C|CXX|Fortran|CUDA)_COMPILER(:\\w+)?="


def _held(plan: Plan, command: Sequence[str]) -> list[str]:
    """The command, with shims for the compilers that it names and our part of its wheel cache."""
    installed = install(plan)
    shims = Shims(installed, os.environ)
    is_installer = any(re.fullmatch(r"pip[0-9.]*|uv", os.path.basename(word)) for word in command)

    def held(before: str, word: str) -> str:
        if setting := re.match(_NAMES_A_COMPILER, word):
            return setting[0] + shims.for_command(word[setting.end() :])
        if is_installer and (before == "--cache-dir" or word.startswith("--cache-dir=")):
            return cache_below(word, installed)
        return word

    first = shims.for_program(command[0]) if shims.is_compiler(command[0]) else command[0]
    return [first, *map(held, command, command[1:])]


def execute(plan: Plan, command: Sequence[str]) -> tuple[int, str]:
    """Run a build. Return its status, which is negative for a signal, and a summary."""
    variables = build_environment(plan, command=command)
    with tempfile.NamedTemporaryFile("r", errors="replace", prefix="archflags-") as log:
        environ = {**os.environ, **variables, "ARCHFLAGS_LOG": log.name}
        status = supervise(_held(plan, command), environ)
        events = log.read()
    if os.path.isfile(outer := os.environ.get("ARCHFLAGS_LOG", "")):
        with open(outer, "a") as outer_log:
            outer_log.write(events)
    return status, summarize(plan, events, failed=status != 0)
