"""The judgement of each file's code: remembered, or made once for all files of equal content."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import closing
from functools import cache

from archflags.audit.bundle import Binary, Bundle, Unread
from archflags.audit.instructions import Job, Judgement
from archflags.audit.linkage import View
from archflags.audit.load_graph import LoadGraph
from archflags.audit.model import Finding
from archflags.audit.progress import Progress
from archflags.audit.variants import Variants
from archflags.audit.workers import judge_all
from archflags.binary.file import MalformedError
from archflags.files import MIB
from archflags.isa.features import Features
from archflags.text import counted


class Judged:
    def __init__(self, loads: LoadGraph, views: Iterable[View], progress: Progress) -> None:
        self._loads, self._store = loads, loads.bundle.store
        self.judgements: dict[Binary, Judgement] = {}
        self._variants = cache(self._variants_in)
        pending: dict[tuple[object, ...], tuple[Job, list[Binary]]] = {}
        for binary, (cpus, used) in loads.work(views).items():
            key = (
                *("code", self._store.identity(binary.file)),
                tuple(sorted(tuple(sorted(cpu)) for cpu in cpus)),
                None if used is None else tuple(sorted(used)),
            )
            if found := self._store.recall(key):
                self._take(binary, found[0])
            else:
                asked = None if used is None else frozenset(used)
                job = Job(binary.path, binary.name, binary.kind or "", tuple(cpus), asked)
                pending.setdefault(key, (job, []))[1].append(binary)
        keys = {job: key for key, (job, _) in pending.items()}
        size = sum(binaries[0].file.size for _, binaries in pending.values())
        files = counted(len(keys), "file")
        if keys:
            progress.say(f"reading {files}, {size // MIB:,} MiB", size)
        with closing(judge_all(list(keys))) as finished:
            for done, (job, judgement) in enumerate(finished, 1):
                self._store.remember(keys[job], judgement)
                for binary in pending[keys[job]][1]:
                    self._take(binary, judgement)
                progress.say(f"read {done:,} of {files}")

    def _take(self, binary: Binary, judgement: Judgement | str) -> None:
        if isinstance(judgement, str):
            binary.unread = Unread.of(MalformedError(judgement))
        else:
            self.judgements[binary] = judgement

    def _variants_in(self, around: Bundle) -> Variants:
        near = {one: self.judgements[one] for one in around.binaries if one in self.judgements}
        return Variants(around, near)

    def doubt(self, binary: Binary, cpu: Features) -> Finding | None:
        """For a build that this CPU cannot run and may never load: what to say in place of that."""
        if binary not in self.judgements or cpu not in self.judgements[binary].findings:
            return None
        if binary in self._loads.linked:
            return None
        around = self._loads.bundle.around(binary)
        key = ("variant", binary.location, tuple(sorted(cpu)))
        return around.once(key, lambda: self._variants(around).doubt(binary, cpu))
