"""The work that is worth a second core: one file's code against every CPU of the fleet."""

from __future__ import annotations

from typing import NamedTuple

from archflags.audit.binary import OBJECTS, read_objects
from archflags.audit.code.judge import Judge
from archflags.audit.code.linked import linked_image
from archflags.audit.code.objects import objects_image
from archflags.audit.model import LIKELY_FAILS, Finding
from archflags.audit.recorded import recorded_findings
from archflags.isa.features import Features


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


def judge_file(job: Job) -> Judgement:
    objects = read_objects(job.path, job.name)
    findings = {}
    if job.kind == OBJECTS:
        image = objects_image(objects)
    else:
        image = linked_image(objects[0][1], job.used)
        findings = recorded_findings(objects[0][1], job.cpus)
    if not image.regions:
        return Judgement({})
    judge = Judge(image)
    # What runs on a poor CPU runs on a richer one, which then needs no search.
    for cpu in sorted(set(job.cpus) - set(findings), key=len):
        if finding := judge.finding(cpu):
            # A linker takes from an archive only the members that are asked for.
            is_archive = objects[0][0] is not None
            findings[cpu] = finding.at_most(LIKELY_FAILS) if is_archive else finding
    return Judgement(findings, judge.checks_cpu)
