"""An audit as text for people, and as JSON."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from os.path import basename

from archflags.audit.host_loader import HostLoader
from archflags.audit.model import (
    FAILS,
    LIKELY_FAILS,
    OK,
    UNKNOWN,
    VERDICTS,
    Audit,
    Finding,
    Outcome,
    Result,
)
from archflags.fleet.model import Host, machines
from archflags.text import counted, shortened_list

_MOST_FILES, _MOST_GROUPS, _MOST_FINDINGS, _MOST_IN_JSON = 5, 4, 3, 100
_COLOURS = {OK: "green", UNKNOWN: "yellow", LIKELY_FAILS: "red", FAILS: "red"}
_INSTRUCTIONS_ALONE = "no os or capture, so judged on instructions alone"
Paint = Callable[[str, str | None], str]


def _printable(line: str) -> str:
    """Names come from the audited files, and must not steer the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line)


def _headline(audit: Audit) -> str:
    hosts, several = counted(sum(map(machines, audit.kinds)), "host"), len(audit.results) > 1
    files = counted(len(audit.results), "file") if several else audit.results[0].file
    if audit.verdict == OK:
        return f"{files}, on {hosts}"
    serious = (UNKNOWN,) if audit.verdict == UNKNOWN else (LIKELY_FAILS, FAILS)
    results = [result for result in audit.results if result.verdict in serious]
    hit = sum(
        machines(kind)
        for place, kind in enumerate(audit.kinds)
        if any(result.outcomes[place].verdict in serious for result in results)
    )
    share = f"{len(results):,} of " if several else ""
    return f"{share}{files}, on {hit:,} of {hosts}"


def _finding_lines(findings: list[Finding]) -> Iterator[str]:
    # Of a hundred libraries with one fault, show one, so that another fault is not pushed out.
    faults: dict[str, Finding] = {}
    for finding in findings:
        topic = "instructions" if finding.evidence else finding.topic or finding.cause
        faults.setdefault(topic, finding)
    shown = list(faults.values())[:_MOST_FINDINGS]
    for finding in shown:
        yield f"    {finding.statement}"
        if finding.remedy:
            yield f"      {finding.remedy}"
    if rest := [finding for finding in findings if finding not in shown]:
        files = dict.fromkeys(basename(finding.file) for finding in rest if finding.file)
        yield f"    and {len(rest):,} more" + (f", in {shortened_list(files, 3)}" if files else "")


def _result_lines(audit: Audit, result: Result, paint: Paint) -> Iterator[str]:
    groups: dict[tuple[Finding, ...], list[Host]] = {}
    for hosts, outcome in zip(audit.kinds, result.outcomes, strict=True):
        problems = tuple(finding for finding in outcome.findings if finding.verdict != OK)
        groups.setdefault(problems, []).extend(hosts)
    ordered = sorted(groups, key=lambda problems: -VERDICTS.index(Outcome(problems).verdict))
    yield paint(_printable(result.file), None)
    for place, problems in enumerate(ordered):
        verdict = Outcome(problems).verdict
        if place < _MOST_GROUPS or not problems:
            names = shortened_list(host.name for host in groups[problems])
            yield f"  {paint(verdict, _COLOURS[verdict])} on {names}"
            yield from map(_printable, _finding_lines(list(problems)))
        elif place == _MOST_GROUPS:
            others = (host.name for more in ordered[place:] if more for host in groups[more])
            yield f"  also not ok on {shortened_list(others)}"


def _footnotes(audit: Audit) -> Iterator[str]:
    outcomes = [(result, outcome) for result in audit.results for outcome in result.outcomes]
    notes: dict[str, set[str]] = {}
    for result, outcome in outcomes:
        for note in [finding for finding in outcome.findings if finding.verdict == OK]:
            notes.setdefault(note.cause, set()).add(basename(note.file or result.file))
    yield from (f"{shortened_list(sorted(files), 3)}: {cause}." for cause, files in notes.items())
    if needs := sorted({name for _, outcome in outcomes for name in outcome.needs}):
        yield f"Needed from the host, and not checked: {shortened_list(needs, 12)}."
    if bare := [
        host.name for hosts in audit.kinds if not HostLoader.of(hosts[0]) for host in hosts
    ]:
        yield f"{shortened_list(bare)}: {_INSTRUCTIONS_ALONE}."
    if audit.skipped:
        yield f"Skipped {counted(audit.skipped, 'file')} with no native code."


def text_report(audit: Audit, paint: Paint) -> str:
    parts = [[f"{paint(audit.verdict, _COLOURS[audit.verdict])}: {_printable(_headline(audit))}"]]
    problems = [result for result in audit.results if result.verdict != OK]
    problems.sort(key=lambda result: -VERDICTS.index(result.verdict))
    parts += [list(_result_lines(audit, result, paint)) for result in problems[:_MOST_FILES]]
    if rest := problems[_MOST_FILES:]:
        files = shortened_list(result.file for result in rest)
        parts.append([_printable(f"Also not ok: {files}. --format json lists all.")])
    parts.append(list(map(_printable, _footnotes(audit))))
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def _json_outcome(outcome: Outcome, knows_loader: bool) -> dict[str, object]:
    problems = [finding for finding in outcome.findings if finding.verdict != OK]
    listed, unlisted = problems[:_MOST_IN_JSON], len(problems) - _MOST_IN_JSON
    reasons = [f"{finding.statement}. {finding.remedy or ''}".strip() for finding in listed]
    notes = [finding.statement for finding in outcome.findings if finding.verdict == OK]
    return {
        "verdict": outcome.verdict,
        "reasons": reasons + [f"and {unlisted:,} more"] * (unlisted > 0),
        "evidence": [
            {"file": finding.file, **finding.evidence._asdict()}
            for finding in listed
            if finding.evidence
        ],
        "needs": outcome.needs,
        "notes": notes if knows_loader else [*notes, _INSTRUCTIONS_ALONE],
    }


def json_report(audit: Audit) -> dict[str, object]:
    known = [HostLoader.of(hosts[0]) is not None for hosts in audit.kinds]
    results = []
    for result in audit.results:
        for hosts, outcome, knows_loader in zip(audit.kinds, result.outcomes, known, strict=True):
            shared = _json_outcome(outcome, knows_loader)
            results += [{"file": result.file, "host": host.name, **shared} for host in hosts]
    return {"schema": 1, "verdict": audit.verdict, "results": results, "skipped": audit.skipped}
