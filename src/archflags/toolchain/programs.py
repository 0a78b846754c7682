"""The one way in which archflags runs other programs, so that `-v` shows them all."""

from __future__ import annotations

import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from typing import Any

from archflags.errors import ArchflagsError
from archflags.reporting import logger

Command = Sequence[str | os.PathLike[str]]

#: Under these variables, a shim runs its compiler with the arguments unchanged.
PAST_THE_SHIMS = {"ARCHFLAGS_FINAL": "1"}


def log_command(command: Command) -> None:
    words = ("<script>" if "\n" in word else word for word in map(str, command))
    logger().info("running %s", shlex.join(words))


def start(command: Command, hint: str | None = None, **options: Any) -> subprocess.Popen[Any]:
    """Start a program with `Popen`'s options. `hint` is the way out if it cannot be started."""
    log_command(command)
    try:
        return subprocess.Popen(command, **options)
    except OSError as error:
        raise ArchflagsError(f"cannot run {command[0]}: {error.strerror}", hint) from None


def run(
    command: Command,
    *,
    purpose: str | None = None,
    hint: str | None = None,
    input: str = "",
    env: Mapping[str, str] | None = None,
    cwd: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
    errors: str = "replace",
) -> subprocess.CompletedProcess[str]:
    """Run a program and capture its text. With a `purpose`, failure is an error: `cannot ...`."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with start(command, hint, env=env, cwd=cwd, errors=errors, **pipes) as process:
        try:
            output, messages = process.communicate(input, timeout)
        except subprocess.TimeoutExpired:
            raise ArchflagsError(f"{command[0]} does not answer", hint) from None
        finally:
            process.kill()
    if purpose and process.returncode:
        raise ArchflagsError(f"cannot {purpose}:\n{(output + messages).strip()}")
    return subprocess.CompletedProcess(command, process.returncode, output, messages)
