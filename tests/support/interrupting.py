"""Interrupting a command while a child of it runs."""

import ctypes
import os
import subprocess
import sys


def interrupt(folder, number, arguments, cwd):
    """Signal archflags once its child runs, and check that both end and leave no scratch file.

    `arguments` is given the shell command that the child must run.
    """
    pipe, scratch = folder / "pipe", folder / "scratch"
    os.mkfifo(pipe)
    scratch.mkdir()
    words = arguments(f"exec >'{pipe}'; echo ready; sleep 60 & wait; echo late")
    process = subprocess.Popen(
        [sys.executable, "-m", "archflags", *words],
        cwd=cwd,
        env={**os.environ, "TMPDIR": str(scratch)},
    )
    with process, pipe.open() as stream:
        assert stream.readline() == "ready\n"
        # The hardest case: another thread takes the signal, and the main one is not woken.
        thread = max(map(int, os.listdir(f"/proc/{process.pid}/task")))
        assert ctypes.CDLL(None).tgkill(process.pid, thread, number) == 0
        # The pipe ends when the last process that holds it does.
        assert stream.read() == ""
    assert process.returncode == 128 + number
    assert not os.listdir(scratch)
