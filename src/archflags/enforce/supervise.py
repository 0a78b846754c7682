"""Running a user's command as if archflags were not between it and the shell."""

from __future__ import annotations

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from typing import NoReturn

from archflags.toolchain.programs import start

_FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_PASSED_ON = (*_FROM_KEYBOARD, signal.SIGHUP, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)


def _in_foreground() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def supervise(command: Sequence[str], environ: Mapping[str, str]) -> int:
    """Run a command, passing signals on to it. The status is negative if a signal ended it."""
    early: list[int] = []
    child: subprocess.Popen[bytes] | None = None

    def pass_on(number: int, _frame: object) -> None:
        if child is None:
            early.append(number)
        # The terminal has sent it to the command as well, and a second Ctrl-C means more.
        elif not (number in _FROM_KEYBOARD and _in_foreground()):
            child.send_signal(number)

    # What nohup ignores must stay ignored.
    heeded = [number for number in _PASSED_ON if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, pass_on) for number in heeded}
    hint = "Give a program and its arguments after --. For a shell line, use sh -c '...'."
    # Make's job server is a pair of inherited descriptors.
    child = start(command, hint, env=environ, close_fds=False)
    for missed in early:
        child.send_signal(missed)
    status = child.wait()
    for number, handler in before.items():
        signal.signal(number, handler)
    return status


def end_as(status: int) -> NoReturn:
    """Exit as a command did: with its status, or by its signal, which shells treat differently."""
    if status < 0:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if status != -signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    raise SystemExit(status if status >= 0 else 128 - status)
