"""One bundle on one kind of host: the findings about code and loader, put together."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache, cached_property

from archflags.audit import loader
from archflags.audit.binary import LIBRARY
from archflags.audit.bundle import Binary
from archflags.audit.judging import Judged
from archflags.audit.linkage import Choice, Linkage, View
from archflags.audit.load_graph import LoadGraph
from archflags.audit.loading import LoaderCheck
from archflags.audit.model import (
    FAILS,
    LIKELY_FAILS,
    OK,
    UNKNOWN,
    VERDICTS,
    Finding,
    Kind,
    Outcome,
    in_order,
)
from archflags.fleet.model import Host
from archflags.text import shortened_list

#: An x86-64 host may be able to run or to use code for these.
MAY_STILL_RUN = ("i386", "x32", "CUDA", "AMDGPU", "BPF")
#: What else is loaded decides whether a library has a fault of these kinds.
_BY_CONTEXT = (Kind.MISSING_LIBRARY, Kind.SYMBOL_VERSION, Kind.LOADER)

#: Findings, each with the file that it is about.
_Found = list[tuple[Binary, Finding]]


def _of_choice(choice: Choice, cpu: frozenset[str]) -> Finding | None:
    needs = choice.selector.needs
    if choice.tier is None and needs and needs.tiers:
        lowest = list(needs.tiers)[-1]
        names = shortened_list(sorted(lowest.features - cpu))
        remedy = "Add the host to the fleet, and build its tiers again."
        cause = f"needs {names}: its lowest tier is {lowest.name}"
        return Finding(FAILS, cause, remedy, kind=Kind.LEVEL)
    if not choice.missing:
        return None
    cause = f"its tier file {choice.missing[0]} is missing"
    remedy = "Ship the .tier files beside it."
    if choice.build:
        return Finding(UNKNOWN, f"{cause}, so a slower one runs", remedy, kind=Kind.MISSING_LIBRARY)
    return Finding(FAILS, cause, remedy, kind=Kind.MISSING_LIBRARY)


class Verdicts:
    def __init__(
        self,
        loads: LoadGraph,
        judged: Judged,
        check: LoaderCheck,
        host: Host,
        view: View,
        is_ignored: Callable[[Binary], bool],
    ) -> None:
        self._loads, self._judged, self._check = loads, judged, check
        self._host, self._view, self._is_ignored = host, view, is_ignored
        self._all_foreign = all(one.unread and one.unread.machine for one in loads.widest)
        self._of_code, self._of_root = cache(self._find_in_code), cache(self._find)

    def _find_in_code(self, binary: Binary) -> Finding | None:
        if unread := binary.unread:
            # Beside x86-64 files, it is likely to be there for other hosts.
            cannot_run = self._all_foreign and unread.machine not in MAY_STILL_RUN
            return unread.finding._replace(verdict=FAILS) if cannot_run else unread.finding
        judgement = self._judged.judgements.get(binary)
        return judgement.on(self._host) if judgement else None

    def _in_linkage(self, linkage: Linkage) -> Iterator[tuple[Binary, Finding | None]]:
        offers = self._check.offers(linkage)
        for choice in linkage.choices:
            yield choice.selector, _of_choice(choice, self._host.features)
        for binary in linkage.loaded:
            yield binary, self._of_code(binary)
            if binary.needs and binary.needs.level:
                yield binary, loader.level_note(binary.needs, self._host, offers)
        yield from self._check.of(linkage).findings

    def _find(self, root: Binary) -> _Found:
        """All that is wrong when the host loads this file."""
        if not (linkage := self._loads.linkage(root, self._view)):
            return []
        if doubt := self._judged.doubt(root, self._host.features):
            return [(root, doubt)]
        outer = self._loads.outer
        return [
            (binary, finding._replace(ignored=True) if self._is_ignored(binary) else finding)
            for binary, finding in self._in_linkage(linkage)
            if finding and binary not in outer
        ]

    @cached_property
    def _in_use(self) -> dict[Binary, dict[str, Finding]]:
        """Each file's findings as the files that load it meet them, at their worst."""
        found: dict[Binary, dict[str, Finding]] = {}
        pairs = (pair for root in self._loads.roots for pair in self._of_root(root))
        for binary, finding in sorted(pairs, key=lambda pair: VERDICTS.index(pair[1].verdict)):
            found.setdefault(binary, {})[finding.cause] = finding
        return found

    def _own(self, binary: Binary) -> dict[str, Finding]:
        """The faults that are counted as this file's, by their causes."""
        alone = {one.cause: one for about, one in self._of_root(binary) if about is binary}
        if binary in self._loads.roots:
            return alone
        in_use = self._in_use.get(binary, {})
        if binary in self._loads.builds:
            return in_use
        return {
            cause: in_use.get(cause, finding)
            for cause, finding in alone.items()
            if cause in in_use or finding.kind not in _BY_CONTEXT
        }

    def _outcome(self, roots: list[Binary], findings: list[Finding]) -> Outcome:
        linkages = list(filter(None, (self._loads.linkage(root, self._view) for root in roots)))
        needed = set[str]().union(*(self._check.of(linkage).needed for linkage in linkages))
        choices = (choice for linkage in linkages for choice in linkage.choices)
        tiers = {choice.tier.name for choice in choices if choice.tier and choice.build}
        return Outcome(in_order(findings), tuple(sorted(needed)), tuple(sorted(tiers)))

    def of_file(self, root: Binary) -> Outcome:
        """A fault of another audited file is marked as inherited, and is no library's own."""
        findings, blocked_by = list(self._own(root).values()), dict[str, None]()
        for binary, finding in self._of_root(root):
            if binary is root:
                continue
            if binary in self._loads.widest and finding.cause in self._own(binary):
                if finding.verdict != OK:
                    blocked_by[binary.name] = None
                    if root.kind != LIBRARY:
                        findings.append(finding._replace(file=binary.name, inherited=True))
            elif root in self._loads.roots or finding.kind not in _BY_CONTEXT:
                findings.append(finding._replace(file=binary.name))
        if self._is_ignored(root):
            findings = [finding._replace(ignored=True) for finding in findings]
        return self._outcome([root], findings)._replace(blocked_by=tuple(blocked_by))

    def of_start(self, programs: list[Binary]) -> Outcome:
        findings = [
            finding._replace(file=binary.location)
            for program in programs
            for binary, finding in self._of_root(program)
        ]
        return self._outcome(programs, findings)

    def of_archive(self) -> Outcome:
        findings = [
            (finding if is_used else finding.at_most(LIKELY_FAILS))._replace(
                file=binary.name, ignored=finding.ignored or self._is_ignored(root)
            )
            for root, is_used in self._loads.roots.items()
            for binary, finding in self._of_root(root)
        ]
        return self._outcome(list(self._loads.roots), findings)
