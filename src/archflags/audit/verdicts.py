"""One bundle against the kinds of host: the findings about code and loader, put together."""

from __future__ import annotations

import os
from collections.abc import Iterator

from archflags.audit import loader
from archflags.audit.binary import MODULE, OBJECTS, PROGRAM
from archflags.audit.bundle import Binary, Bundle
from archflags.audit.code.names import names_isa
from archflags.audit.host_loader import HostLoader, is_runtime
from archflags.audit.instructions import Job, Judgement
from archflags.audit.linkage import Linkage, link
from archflags.audit.model import FAILS, LIKELY_FAILS, OK, VERDICTS, Finding, Outcome
from archflags.audit.variants import Variants, below_baseline, never_loaded
from archflags.elf.file import ForeignError
from archflags.fleet.model import Host

#: An x86-64 host may be able to run or to use code for these.
_MAY_STILL_RUN = ("i386", "x32", "CUDA", "AMDGPU", "BPF")


class Verdicts:
    def __init__(self, bundle: Bundle, hosts: list[Host]) -> None:
        self._bundle = bundle
        self._cpus = {cpu: never_loaded(bundle, cpu) for cpu in {host.features for host in hosts}}
        self._linkages = {binary: link(bundle, binary) for binary in bundle.binaries}
        #: The libraries that the loader finds for some other file.
        self._linked = {
            other for linkage in self._linkages.values() for other in linkage.loaded[1:]
        }
        self._found_names = {binary.file_name for binary in self._linked}
        self._by_name = {
            name: binary
            for binary in bundle.binaries
            for name in (binary.file_name, binary.needs and binary.needs.dynamic.soname)
            if name
        }
        self._all_foreign = all(
            isinstance(binary.error, ForeignError) for binary in bundle.binaries
        )
        self._mentioned: dict[str, bool] = {}
        self._judgements: dict[Binary, Judgement] = {}

    def jobs(self) -> dict[Binary, Job]:
        everything = [
            *self._bundle.binaries,
            *sorted(self._linked - set(self._linkages), key=lambda one: one.name),
        ]
        imported: dict[Binary, set[str]] = {}
        for linkage in self._linkages.values():
            for library in filter(self._is_private, linkage.loaded[1:]):
                asked = imported.setdefault(library, set())
                asked.update(*(one.needs.imports for one in linkage.loaded if one.needs))
        return {
            binary: Job(
                binary.path,
                binary.name,
                binary.needs.kind,
                tuple(cpu for cpu, passed in self._cpus.items() if binary.location not in passed),
                frozenset(imported[binary]) if binary in imported else None,
            )
            for binary in everything
            if binary.needs
        }

    def _is_private(self, library: Binary) -> bool:
        """Whether only the files that we see can call it."""
        vendored = os.path.dirname(library.location).endswith(".libs")
        return bool(self._bundle.wheel) or vendored or library not in self._linkages

    def accept(self, judgements: dict[Binary, Judgement]) -> None:
        self._judgements = judgements
        self._variants = Variants(self._bundle, judgements, self._linked)

    def _of_code(self, binary: Binary, host: Host) -> Iterator[Finding]:
        if problem := binary.problem:
            foreign = (
                isinstance(binary.error, ForeignError)
                and binary.error.machine not in _MAY_STILL_RUN
            )
            yield problem._replace(verdict=FAILS) if foreign and self._all_foreign else problem
        elif finding := self._judgements[binary].findings.get(host.features):
            # A name promises only what all of its parts have; this one may have more.
            may_have = finding.evidence and finding.evidence.features[0] in host.usual
            yield finding.at_most(LIKELY_FAILS) if may_have else finding

    def _is_preloaded(self, name: str) -> bool:
        """Whether a library that ships, but is off the search path, gets loaded some other way."""
        if name not in self._mentioned:
            stem = name.partition(".so")[0].encode()
            self._mentioned[name] = name in self._found_names or self._bundle.mentions(
                lambda source: stem in source
            )
        return self._mentioned[name]

    def _of_loader(
        self, linkage: Linkage, host: Host, offers: HostLoader, needed: set[str]
    ) -> Iterator[tuple[Binary, Finding]]:
        root = linkage.loaded[0]
        if root.needs and (finding := loader.wrong_libc(root.needs, offers)):
            yield root, finding
            return
        external = {library.name for library in linkage.external}
        for library in linkage.external:
            stray = self._by_name.get(library.name)
            has = offers.has(library.name)
            if has or (stray and self._is_preloaded(library.name)):
                continue
            # The interpreter brings its own libpython, and another package may fill its folder.
            provided = library.name.startswith("libpython") or "ORIGIN" in (library.elsewhere or "")
            if has is False and not provided:
                yield (
                    library.needed_by,
                    loader.missing_library(library, offers, stray.name if stray else None),
                )
            elif not is_runtime(library.name):
                needed.add(library.name)
        for binary in linkage.loaded:
            if (needs := binary.needs) is None:
                continue
            found = [*loader.new_versions(needs, offers, external)]
            found += loader.unversioned_names(needs, offers, self._by_name.keys())
            if binary is root:
                found += filter(None, [loader.without_libdl(needs, offers, external)])
            yield from ((binary, finding) for finding in found)

    def _of_file(
        self, root: Binary, host: Host, offers: HostLoader | None, needed: set[str]
    ) -> Iterator[tuple[Binary, Finding]]:
        cpu, linkage = host.features, self._linkages[root]
        if finding := below_baseline(self._bundle, cpu, root):
            yield root, finding
        elif root.location in self._cpus[cpu]:
            return
        elif (
            root in self._judgements
            and cpu in self._judgements[root].findings
            and self._variants.is_passed_over(root, cpu)
        ):
            yield (
                root,
                Finding(OK, "taken to be a build for other CPUs, which this host never loads"),
            )
        else:
            for binary in linkage.loaded:
                yield from ((binary, finding) for finding in self._of_code(binary, host))
            if root.needs and (finding := loader.level_note(root.needs, host, offers)):
                yield root, finding
            if offers:
                yield from self._of_loader(linkage, host, offers, needed)

    def file_outcome(self, root: Binary, host: Host, offers: HostLoader | None) -> Outcome:
        needed: set[str] = set()
        found = self._of_file(root, host, offers, needed)
        return _outcome(
            [
                finding if binary is root else finding._replace(file=binary.name)
                for binary, finding in found
            ],
            needed,
        )

    def wheel_outcome(self, host: Host, offers: HostLoader | None) -> Outcome:
        needed: set[str] = set()
        findings = []
        roots = [binary for binary in self._bundle.binaries if binary not in self._linked]
        # Libraries that need each other in a ring have no root.
        reached = {binary for root in roots for binary in self._linkages[root].loaded}
        roots += [binary for binary in self._bundle.binaries if binary not in reached]
        for root in roots:
            kind = root.needs and root.needs.kind
            for binary, finding in self._of_file(
                root, host, None if kind == OBJECTS else offers, needed
            ):
                # A library that nothing links to may be a plug-in that is never opened.
                is_used = kind in (MODULE, PROGRAM, None) or len(roots) == 1
                certain = is_used and (len(roots) == 1 or not names_isa(root.file_name))
                findings.append(
                    (finding if certain else finding.at_most(LIKELY_FAILS))._replace(
                        file=binary.name
                    )
                )
        if not self._bundle.binaries:
            findings.append(Finding(OK, "holds no native code"))
        return _outcome(findings, needed)


def _outcome(findings: list[Finding], needed: set[str]) -> Outcome:
    findings = sorted(findings, key=lambda finding: -VERDICTS.index(finding.verdict))
    once: dict[str, Finding] = {}
    for finding in findings:
        once.setdefault(finding.statement, finding)
    return Outcome(tuple(once.values()), tuple(sorted(needed)))
