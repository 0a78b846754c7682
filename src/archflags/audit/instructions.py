"""One file's code against every CPU of the fleet."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from archflags.audit.binary import OBJECTS, read_objects
from archflags.audit.code.functions import Spans
from archflags.audit.code.judge import Judge
from archflags.audit.code.linked import linked_image
from archflags.audit.code.objects import objects_image
from archflags.audit.code.vendor import has_intel_runtime
from archflags.audit.code.wording import intel_only_finding
from archflags.audit.model import FAILS, LIKELY_FAILS, UNKNOWN, Finding, Kind
from archflags.binary.file import ElfFile
from archflags.fleet.model import Host
from archflags.isa.features import Features
from archflags.isa.levels import Target
from archflags.runtime.guard import guarded_baseline
from archflags.text import shortened_list

_INTEL = "GenuineIntel"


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
        finding, vendor = self.findings.get(host.features), host.identity.vendor
        if self.intel_only and vendor not in (None, _INTEL):
            return self.intel_only
        if self.intel_only and not vendor and (not finding or finding.verdict == UNKNOWN):
            remedy = f"Give the host's CPU by name, if it is Intel's. {self.intel_only.remedy}"
            return self.intel_only._replace(verdict=LIKELY_FAILS, remedy=remedy)
        # A name promises only what all of its parts have; this one may have more.
        if finding and finding.evidence and finding.evidence.features[0] in host.usual:
            return finding.at_most(LIKELY_FAILS)
        return finding


def _findings(judge: Judge, cpus: Iterable[Features]) -> dict[Features, Finding]:
    # What runs on a poor CPU runs on a richer one, which then needs no search.
    found = ((cpu, judge.finding(cpu)) for cpu in sorted(set(cpus), key=len))
    return {cpu: finding for cpu, finding in found if finding}


def judge_elf(
    elf: ElfFile,
    cpus: Collection[Features],
    trusted: Spans = (),
    *,
    used: frozenset[str] | None = None,
) -> Judgement:
    """One program or shared library. A function within the `trusted` addresses counts as fine."""
    image = linked_image(elf, used)
    if not image.regions:
        return Judgement({})
    judge = Judge(image, trusted)
    demands = judge.demands if image.entry is not None and has_intel_runtime(elf) else None
    refused = _refusals(demands or frozenset(), "Intel's compiler made it check for that", cpus)
    if recorded := _recorded(elf):
        refused |= _refusals(recorded[0].features, recorded[1], cpus)
    return Judgement(
        refused | _findings(judge, set(cpus) - set(refused)),
        judge.checks_cpu,
        None if demands is None else intel_only_finding(),
    )


def judge_file(job: Job) -> Judgement:
    objects = read_objects(job.path, job.name)
    if job.kind != OBJECTS:
        return judge_elf(objects[0][1], job.cpus, used=job.used)
    image = objects_image(objects)
    if not image.regions:
        return Judgement({})
    judge = Judge(image)
    findings = _findings(judge, job.cpus)
    if objects[0][0] is not None:
        # A linker takes from an archive only the members that are asked for.
        findings = {cpu: finding.at_most(LIKELY_FAILS) for cpu, finding in findings.items()}
    return Judgement(findings, judge.checks_cpu)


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


def _refusals(needed: Features, why: str, cpus: Iterable[Features]) -> dict[Features, Finding]:
    remedy = "Rebuild it under `archflags exec`, with this host in the fleet."
    return {
        cpu: Finding(
            FAILS, f"needs {shortened_list(sorted(needed - cpu))}: {why}", remedy, kind=Kind.LEVEL
        )
        for cpu in cpus
        if not needed <= cpu
    }
