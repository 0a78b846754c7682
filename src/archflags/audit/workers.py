"""Judging many files' code on all cores."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Generator
from typing import TYPE_CHECKING

from archflags.binary.file import MalformedError
from archflags.errors import ArchflagsError
from archflags.files import MIB

if TYPE_CHECKING:
    from archflags.audit.instructions import Job, Judgement

#: Each worker holds a whole file, so more of them would cost more memory than they save time.
_MOST_WORKERS = 4
#: Below this much work beside the largest file, processes cost more than they gain.
_WORTH_SHARING = 2 * MIB


def cores() -> int:
    available = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(available, _MOST_WORKERS)


def _attempt(job: Job) -> Judgement | str:
    """The judgement, or what is malformed."""
    from archflags.audit.instructions import judge_file

    try:
        return judge_file(job)
    except MalformedError as error:
        return error.detail


def _leave_signals_to_the_parent() -> None:
    """A terminal sends Ctrl-C to every process, and each would print a traceback."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for name in {"SIGTERM", "SIGHUP"}.intersection(dir(signal)):
        signal.signal(getattr(signal, name), signal.SIG_DFL)


def judge_all(jobs: list[Job]) -> Generator[tuple[Job, Judgement | str]]:
    """As they finish. The largest start first, so that the cores finish together.

    Close the generator to end the workers.
    """
    jobs = sorted(jobs, key=lambda job: -os.path.getsize(job.path))
    if cores() == 1 or sum(os.path.getsize(job.path) for job in jobs[1:]) < _WORTH_SHARING:
        yield from ((job, _attempt(job)) for job in jobs)
        return
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed

    context = multiprocessing.get_context("fork" if sys.platform == "linux" else None)
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(cores(), context, _leave_signals_to_the_parent)
    try:
        futures = {pool.submit(_attempt, job): job for job in jobs}
        yield from ((futures[future], future.result()) for future in as_completed(futures))
    except BrokenExecutor:
        raise ArchflagsError(
            "a worker process was killed", "Free some memory, or audit fewer files."
        ) from None
    finally:
        # Shutting down alone would wait for the files in hand.
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        pool.shutdown()
