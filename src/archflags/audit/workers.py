"""Judging many files on every core."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator

from archflags.audit.instructions import Job, Judgement, judge_file
from archflags.elf.file import MalformedError
from archflags.errors import ArchflagsError
from archflags.files import MIB

#: Each worker holds a whole file, so more of them would cost more memory than they save time.
_MOST_WORKERS = 4
#: Below this much work beside the largest file, processes cost more than they gain.
_WORTH_SHARING = 2 * MIB


def cores() -> int:
    available = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(available, _MOST_WORKERS)


def _attempt(job: Job) -> Judgement | str:
    """The judgement, or what is malformed."""
    try:
        return judge_file(job)
    except MalformedError as error:
        return error.detail


def judge_all(jobs: list[Job]) -> Iterator[tuple[Job, Judgement | str]]:
    """As they finish. The largest start first, so that the cores finish together."""
    jobs = sorted(jobs, key=lambda job: -os.path.getsize(job.path))
    if cores() == 1 or sum(os.path.getsize(job.path) for job in jobs[1:]) < _WORTH_SHARING:
        yield from ((job, _attempt(job)) for job in jobs)
        return
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed

    context = multiprocessing.get_context("fork" if sys.platform == "linux" else None)
    pool = ProcessPoolExecutor(cores(), context)
    try:
        futures = {pool.submit(_attempt, job): job for job in jobs}
        yield from ((futures[future], future.result()) for future in as_completed(futures))
    except BrokenExecutor:
        raise ArchflagsError(
            "a worker process was killed", "Free some memory, or audit fewer files."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)
