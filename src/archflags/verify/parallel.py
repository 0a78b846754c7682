"""Calling functions at once, each in a process that cannot outlive this one."""

from __future__ import annotations

import multiprocessing
import os
import signal
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from archflags.errors import ArchflagsError
from archflags.toolchain import ptrace

Value = TypeVar("Value")


def in_processes(tasks: Sequence[Callable[[], Value]], jobs: int) -> list[Value]:
    """The tasks' results, in order. An error or Ctrl-C kills them all, and so all they trace."""
    context = multiprocessing.get_context("fork")
    waiting = list(enumerate(tasks))
    running: dict[Any, tuple[int, BaseProcess]] = {}
    results: dict[int, Value] = {}
    try:
        while waiting or running:
            if waiting and len(running) < jobs:
                index, task = waiting.pop(0)
                receiver, sender = context.Pipe(duplex=False)
                worker = context.Process(target=_work, args=(task, sender, os.getpid()))
                worker.start()
                sender.close()
                running[receiver] = index, worker
            else:
                ready = wait(running)[0]
                index, _ = running[ready]
                results[index] = _receive(ready)
                running.pop(ready)[1].join()
    finally:
        for _, process in running.values():
            process.kill()
            process.join()
    return [results[index] for index in range(len(tasks))]


def _work(task: Callable[[], object], sender: Connection, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The command line's handlers would unwind this copy of its stack.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    ptrace.prctl(ptrace.SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() == parent:
        try:
            sender.send(task())
        except (ArchflagsError, OSError) as error:
            sender.send(error)


def _receive(receiver: Any) -> Any:
    try:
        result = receiver.recv()
    except EOFError:
        raise ArchflagsError(
            "the supervisor of a run died", "If memory ran out, try --jobs 1."
        ) from None
    if isinstance(result, Exception):
        raise result
    return result
