"""Each file's code against every CPU of the fleet, on all cores."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from archflags.audit.binary import OBJECTS, read_objects
from archflags.audit.code.functions import Spans
from archflags.audit.code.image import Image
from archflags.audit.code.judge import Judge
from archflags.audit.code.linked import linked_image
from archflags.audit.code.objects import objects_image
from archflags.audit.model import FAILS, LIKELY_FAILS, Finding
from archflags.binary.file import ElfFile, MalformedError
from archflags.errors import ArchflagsError
from archflags.files import MIB
from archflags.fleet.model import Host
from archflags.isa.features import Features
from archflags.isa.levels import V1, Target
from archflags.runtime.guard import guarded_baseline
from archflags.text import shortened_list


class Job(NamedTuple):
    path: str
    name: str
    kind: str
    cpus: tuple[Features, ...]
    #: All the symbols that other files can ask of it, where those files are known.
    used: frozenset[str] | None


class Judgement(NamedTuple):
    #: Only for the CPUs on which something is wrong.
    findings: dict[Features, Finding]
    checks_cpu: bool = False
    #: For a file that refuses every CPU but Intel's.
    intel_only: Finding | None = None

    def on(self, host: Host) -> Finding | None:
        """What is wrong on a host, whose features must be among those that were judged."""
        finding = self.findings.get(host.features)
        # A name promises only what all of its parts have; this one may have more.
        if finding and finding.evidence and finding.evidence.features[0] in host.usual:
            return finding.at_most(LIKELY_FAILS)
        return finding


def _judge(
    image: Image, cpus: Iterable[Features], findings: dict[Features, Finding], trusted: Spans = ()
) -> Judgement:
    """`findings` holds the CPUs that are settled already."""
    if not image.regions:
        return Judgement({})
    judge = Judge(image, trusted)
    # What runs on a poor CPU runs on a richer one, which then needs no search.
    for cpu in sorted(set(cpus) - set(findings), key=len):
        if finding := judge.finding(cpu):
            findings[cpu] = finding
    return Judgement(findings, judge.checks_cpu)


def judge_elf(
    elf: ElfFile,
    cpus: Collection[Features],
    trusted: Spans = (),
    *,
    used: frozenset[str] | None = None,
) -> Judgement:
    """One program or shared library. A function within the `trusted` addresses counts as fine."""
    return _judge(linked_image(elf, used), cpus, _recorded_findings(elf, cpus), trusted)


def judge_file(job: Job) -> Judgement:
    objects = read_objects(job.path, job.name)
    if job.kind != OBJECTS:
        return judge_elf(objects[0][1], job.cpus, used=job.used)
    judgement = _judge(objects_image(objects), job.cpus, {})
    if not objects or objects[0][0] is None:
        return judgement
    # A linker takes from an archive only the members that are asked for.
    findings = {cpu: found.at_most(LIKELY_FAILS) for cpu, found in judgement.findings.items()}
    return judgement._replace(findings=findings)


def _recorded(elf: ElfFile) -> tuple[Target, str] | None:
    """The target that a program records and refuses to start below, and what enforces it."""
    if (section := elf.section(".go.buildinfo")) and (
        found := re.search(rb"\tGOAMD64=(v[234])", elf.contents(section))
    ):
        return Target.parse(
            f"x86-64-{found[1].decode()}"
        ), f"built with GOAMD64={found[1].decode()}"
    baseline = guarded_baseline(elf)
    return baseline and (baseline, f"its guard stops it below {baseline.name}")


def _recorded_findings(elf: ElfFile, cpus: Iterable[Features]) -> dict[Features, Finding]:
    target, why = _recorded(elf) or (Target(V1), "")
    needed = target.features
    remedy = "Rebuild it under `archflags exec`, with this host in the fleet."
    return {
        cpu: Finding(FAILS, f"needs {shortened_list(sorted(needed - cpu))}: {why}", remedy)
        for cpu in cpus
        if not needed <= cpu
    }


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
