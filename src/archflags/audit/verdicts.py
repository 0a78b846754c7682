"""One bundle on one kind of host: the findings about code and loader, put together."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from archflags.audit import loader
from archflags.audit.binary import OBJECTS
from archflags.audit.bundle import Binary
from archflags.audit.host_loader import HostLoader, is_runtime
from archflags.audit.linkage import Linkage
from archflags.audit.load_graph import LoadGraph
from archflags.audit.model import FAILS, LIKELY_FAILS, OK, VERDICTS, Finding, Outcome
from archflags.audit.variants import Variants, below_baseline
from archflags.binary.file import ForeignError
from archflags.fleet.model import Host

#: An x86-64 host may be able to run or to use code for these.
_MAY_STILL_RUN = ("i386", "x32", "CUDA", "AMDGPU", "BPF")
_PASSED_OVER = Finding(OK, "taken to be a build for other CPUs, which this host never loads")

_Found = Iterator[tuple[Binary, Finding]]


class Verdicts:
    def __init__(self, loads: LoadGraph, variants: Variants, host: Host) -> None:
        self._loads, self._variants, self._host = loads, variants, host
        self._offers = HostLoader.of(host)
        self._all_foreign = all(isinstance(one.error, ForeignError) for one in loads.linkages)
        self._of_symbols: dict[tuple[Binary, frozenset[str]], list[Finding]] = {}

    def _of_code(self, binary: Binary) -> Finding | None:
        if problem := binary.problem:
            machine = binary.error.machine if isinstance(binary.error, ForeignError) else None
            # Beside x86-64 files, it is likely to be there for other hosts.
            cannot_run = self._all_foreign and machine not in (None, *_MAY_STILL_RUN)
            return problem._replace(verdict=FAILS) if cannot_run else problem
        finding = self._variants.judgements[binary].findings.get(self._host.features)
        # A name promises only what all of its parts have; this one may have more.
        if finding and finding.evidence and finding.evidence.features[0] in self._host.usual:
            return finding.at_most(LIKELY_FAILS)
        return finding

    def _of_libraries(self, linkage: Linkage, offers: HostLoader, needed: set[str]) -> _Found:
        needed.update(linkage.assumed)
        for library in linkage.external:
            stray, has = self._loads.by_name.get(library.name), offers.has(library.name)
            if has or (stray and self._loads.is_preloaded(library.name)):
                continue
            # An interpreter brings its own libpython.
            if has is False and not library.name.startswith("libpython"):
                finding = loader.missing_library(library, offers, stray.name if stray else None)
                yield library.needed_by, finding
            elif not is_runtime(library.name):
                needed.add(library.name)

    def _of_loader(self, linkage: Linkage, offers: HostLoader, needed: set[str]) -> _Found:
        root = linkage.loaded[0]
        if root.needs is None or (root.needs.kind == OBJECTS and self._loads.bundle.wheel):
            return
        if finding := loader.wrong_libc(root.needs, offers):
            yield root, finding
            return
        yield from self._of_libraries(linkage, offers, needed)
        external = frozenset(library.name for library in linkage.external)
        if finding := loader.without_libdl(root.needs, offers, external):
            yield root, finding
        for binary in linkage.loaded:
            if binary.needs and (binary, external) not in self._of_symbols:
                self._of_symbols[binary, external] = [
                    *loader.new_versions(binary.needs, offers, external),
                    *loader.unversioned_names(binary.needs, offers, self._loads.by_name),
                ]
            yield from ((binary, found) for found in self._of_symbols.get((binary, external), ()))

    def _of_root(self, root: Binary, needed: set[str]) -> _Found:
        cpu, linkage = self._host.features, self._loads.linkages[root]
        if finding := below_baseline(self._loads.bundle, cpu, root):
            yield root, finding
        elif self._variants.is_passed_over(root, cpu):
            yield root, _PASSED_OVER
        elif root.location not in self._loads.never_loaded[cpu]:
            yield from ((one, found) for one in linkage.loaded if (found := self._of_code(one)))
            if root.needs and (finding := loader.level_note(root.needs, self._host, self._offers)):
                yield root, finding
            if self._offers:
                yield from self._of_loader(linkage, self._offers, needed)

    def of_file(self, root: Binary) -> Outcome:
        needed: set[str] = set()
        found = self._of_root(root, needed)
        return _outcome(
            [one if by is root else one._replace(file=by.name) for by, one in found], needed
        )

    def of_wheel(self) -> Outcome:
        needed: set[str] = set()
        findings = [
            finding.at_most(FAILS if is_used else LIKELY_FAILS)._replace(file=binary.name)
            for root, is_used in self._loads.roots().items()
            for binary, finding in self._of_root(root, needed)
        ]
        return _outcome(
            findings if self._loads.linkages else [Finding(OK, "holds no native code")], needed
        )


def _outcome(findings: Iterable[Finding], needed: set[str]) -> Outcome:
    once: dict[str, Finding] = {}
    for finding in sorted(findings, key=lambda finding: -VERDICTS.index(finding.verdict)):
        once.setdefault(finding.statement, finding)
    return Outcome(tuple(once.values()), tuple(sorted(needed)))
