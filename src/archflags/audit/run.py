"""A whole audit, from paths to verdicts."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from archflags.audit.bundle import Bundle
from archflags.audit.folders import gather
from archflags.audit.host_loader import HostLoader
from archflags.audit.model import UNKNOWN, Audit, Finding, Outcome, Result
from archflags.audit.verdicts import Verdicts
from archflags.audit.workers import judge_all
from archflags.elf.file import MalformedError
from archflags.errors import ArchflagsError
from archflags.files import MIB
from archflags.fleet.model import Fleet, Host
from archflags.text import counted

_QUIET_SECONDS = 1.0
#: With this much to read, say so at once.
_LONG_WORK = 32 * MIB


def _kinds(fleet: Fleet) -> tuple[tuple[Host, ...], ...]:
    kinds: dict[object, list[Host]] = {}
    for host in fleet.hosts:
        kinds.setdefault((host.features, host.usual, host.os, host.runtime), []).append(host)
    return tuple(map(tuple, kinds.values()))


class _Auditor:
    def __init__(self, hosts: list[Host], progress: Callable[[str], None]) -> None:
        self._hosts = [(host, HostLoader.of(host)) for host in hosts]
        self._progress, self._last_word = progress, time.monotonic()
        self.errors: list[str] = []

    def _say(self, message: str, *, at_once: bool = False) -> None:
        if at_once or time.monotonic() - self._last_word > _QUIET_SECONDS:
            self._progress(message)
            self._last_word = time.monotonic()

    def _verdicts(self, bundle: Bundle) -> Verdicts:
        verdicts = Verdicts(bundle, [host for host, _ in self._hosts])
        jobs = verdicts.jobs()
        size = sum(os.path.getsize(job.path) for job in jobs.values())
        self._say(
            f"reading {counted(len(jobs), 'file')}, {size // MIB:,} MiB", at_once=size > _LONG_WORK
        )
        binaries, judgements = {job.path: binary for binary, job in jobs.items()}, {}
        for done, (job, judgement) in enumerate(judge_all(list(jobs.values())), 1):
            if isinstance(judgement, str):
                binaries[job.path].error = MalformedError(judgement, job.name)
            else:
                judgements[binaries[job.path]] = judgement
            self._say(f"read {done:,} of {counted(len(jobs), 'file')}")
        within = f"{bundle.wheel}: " if bundle.wheel else ""
        self.errors += [
            f"{within}{binary.error}"
            for binary in bundle.binaries
            if isinstance(binary.error, MalformedError)
        ]
        verdicts.accept(judgements)
        return verdicts

    def files(self, bundle: Bundle) -> list[Result]:
        verdicts = self._verdicts(bundle)
        return [
            Result(binary.name, tuple(verdicts.file_outcome(binary, *kind) for kind in self._hosts))
            for binary in bundle.binaries
        ]

    def wheel(self, path: str, *, among_others: bool) -> Result:
        from archflags.audit.wheels import opened_wheel

        self._say(f"unpacking {path}", at_once=os.path.getsize(path) > _LONG_WORK)
        try:
            with opened_wheel(path) as bundle:
                verdicts = self._verdicts(bundle)
                return Result(path, tuple(verdicts.wheel_outcome(*kind) for kind in self._hosts))
        except ArchflagsError as error:
            if not among_others:
                raise error.at(path) from None
            self.errors.append(str(error.at(path)))
            outcome = Outcome((Finding(UNKNOWN, error.cause, error.hint),))
            return Result(path, (outcome,) * len(self._hosts))


def audit(fleet: Fleet, paths: Sequence[Path], progress: Callable[[str], None]) -> Audit:
    kinds = _kinds(fleet)
    auditor = _Auditor([hosts[0] for hosts in kinds], progress)
    inputs = gather(paths)
    results = auditor.files(inputs.loose) if inputs.loose.binaries else []
    several = len(results) + len(inputs.wheels) > 1
    results += [auditor.wheel(path, among_others=several) for path in inputs.wheels]
    return Audit(kinds, tuple(results), inputs.skipped, tuple(auditor.errors))
