"""A whole audit, from paths to verdicts."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from archflags.audit.bundle import Binary, Bundle
from archflags.audit.folders import gather
from archflags.audit.instructions import Job, Judgement, judge_all
from archflags.audit.load_graph import LoadGraph
from archflags.audit.model import UNKNOWN, Audit, Finding, Kind, Outcome, Result
from archflags.audit.variants import Variants
from archflags.audit.verdicts import Verdicts
from archflags.binary.file import MalformedError
from archflags.errors import ArchflagsError
from archflags.files import MIB
from archflags.fleet.model import Fleet, Host
from archflags.text import counted, grouped

_QUIET_SECONDS = 1.0
#: With this much to read, say so at once.
_LONG_WORK = 32 * MIB


def _kinds(fleet: Fleet) -> tuple[tuple[Host, ...], ...]:
    kinds = grouped(fleet.hosts, lambda host: (host.features, host.usual, host.os, host.runtime))
    return tuple(map(tuple, kinds.values()))


class _Auditor:
    def __init__(self, hosts: list[Host], progress: Callable[[str], None]) -> None:
        self._hosts = hosts
        self._progress, self._last_word = progress, time.monotonic()
        self.errors: list[str] = []

    def _say(self, message: str, *, at_once: bool = False) -> None:
        if at_once or time.monotonic() - self._last_word > _QUIET_SECONDS:
            self._progress(message)
            self._last_word = time.monotonic()

    def _judge(self, jobs: dict[Binary, Job]) -> dict[Binary, Judgement]:
        files, size = (
            counted(len(jobs), "file"),
            sum(os.path.getsize(binary.path) for binary in jobs),
        )
        self._say(f"reading {files}, {size // MIB:,} MiB", at_once=size > _LONG_WORK)
        by_path, judgements = {binary.path: binary for binary in jobs}, {}
        for done, (job, judgement) in enumerate(judge_all(list(jobs.values())), 1):
            if isinstance(judgement, str):
                by_path[job.path].error = MalformedError(judgement, job.name)
            else:
                judgements[by_path[job.path]] = judgement
            self._say(f"read {done:,} of {files}")
        return judgements

    def _verdicts(self, bundle: Bundle) -> list[Verdicts]:
        loads = LoadGraph(bundle, {host.features for host in self._hosts})
        variants = Variants(bundle, self._judge(loads.jobs()), loads.linked)
        within = f"{bundle.wheel}: " if bundle.wheel else ""
        errors = (binary.error for binary in bundle.binaries)
        self.errors += [f"{within}{error}" for error in errors if isinstance(error, MalformedError)]
        return [Verdicts(loads, variants, host) for host in self._hosts]

    def files(self, bundle: Bundle) -> list[Result]:
        kinds = self._verdicts(bundle)
        return [
            Result(one.name, tuple(kind.of_file(one) for kind in kinds)) for one in bundle.binaries
        ]

    def wheel(self, path: str, *, among_others: bool) -> Result:
        from archflags.audit.wheels import opened_wheel

        self._say(f"unpacking {path}", at_once=os.path.getsize(path) > _LONG_WORK)
        try:
            with opened_wheel(path) as bundle:
                return Result(path, tuple(kind.of_wheel() for kind in self._verdicts(bundle)))
        except ArchflagsError as error:
            if not among_others:
                raise error.at(path) from None
            self.errors.append(str(error.at(path)))
            outcome = Outcome((Finding(UNKNOWN, error.cause, error.hint, kind=Kind.UNREAD),))
            return Result(path, (outcome,) * len(self._hosts))


def audit(fleet: Fleet, paths: Sequence[Path], progress: Callable[[str], None]) -> Audit:
    kinds = _kinds(fleet)
    auditor = _Auditor([hosts[0] for hosts in kinds], progress)
    inputs = gather(paths)
    results = auditor.files(inputs.loose) if inputs.loose.binaries else []
    several = len(results) + len(inputs.wheels) > 1
    results += [auditor.wheel(path, among_others=several) for path in inputs.wheels]
    return Audit(kinds, tuple(results), inputs.skipped, tuple(auditor.errors))
