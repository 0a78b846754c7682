"""Settings that hold for a whole process: its streams, signals, garbage and threads."""

from __future__ import annotations

import atexit
import gc
import io
import os
import signal
import sys

_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def prepare_process() -> None:
    """For archflags' own programs. The hooks run in a backend's process, and leave it as it is."""
    _prepare_streams()
    # These must unwind as Ctrl-C does, so that children and temporary files are cleared away.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), lambda received, _: sys.exit(128 + received))
    # Collecting garbage during imports and at exit would take a fifth of a short command's time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def _prepare_streams() -> None:
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        # A closed stream's number would go to the next file that is opened.
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_RDWR), number)
            os.set_inheritable(number, True)
            setattr(sys, name, open(number, "w" if number else "r", closefd=False))  # noqa: SIM115
    # Paths and host names need not suit the terminal's encoding.
    if isinstance(sys.stdout, io.TextIOWrapper):
        is_utf8 = sys.stdout.encoding.lower() == "utf-8"
        sys.stdout.reconfigure(errors="surrogateescape" if is_utf8 else "backslashreplace")


def import_numpy() -> None:
    """Without its thread for each core, which serves linear algebra that we never do."""
    is_set = "OPENBLAS_NUM_THREADS" in os.environ
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    import numpy  # noqa: F401

    if not is_set:
        del os.environ["OPENBLAS_NUM_THREADS"]
