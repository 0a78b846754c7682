"""One build under the shims, from its command to its summary."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from archflags.enforce.summary import summarize
from archflags.enforce.supervise import supervise
from archflags.launcher.environment import build_environment
from archflags.launcher.events import recording
from archflags.launcher.install import install
from archflags.launcher.shims import VARIABLES, Shims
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
            return os.path.join(word, f"archflags-{installed.id}")
        return word

    first = shims.for_program(command[0]) if shims.is_compiler(command[0]) else command[0]
    return [first, *map(held, command, command[1:])]


def execute(plan: Plan, command: Sequence[str]) -> tuple[int, str]:
    """Run a build. Return its status, which is negative for a signal, and a summary."""
    variables = build_environment(plan, command=command)
    with tempfile.NamedTemporaryFile(prefix="archflags-") as log:
        with recording(Path(log.name)) as events:
            environ = {**os.environ, **variables, "ARCHFLAGS_LOG": log.name}
            status = supervise(_held(plan, command), environ)
        if os.path.isfile(outer := os.environ.get("ARCHFLAGS_LOG", "")):
            with open(outer, "ab") as outer_log:
                outer_log.write(log.read())
    return status, summarize(plan, events, failed=status != 0)
