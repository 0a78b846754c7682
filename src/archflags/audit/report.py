"""An audit as text for people, and as JSON."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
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
    Start,
    worst,
)
from archflags.audit.progress import printable
from archflags.fleet.model import Host, machines
from archflags.text import counted, grouped, shortened, shortened_list

_MOST_SHOWN, _MOST_GROUPS, _MOST_FINDINGS, _MOST_IN_JSON = 5, 4, 3, 100
_COLOURS = {OK: "green", UNKNOWN: "yellow", LIKELY_FAILS: "red", FAILS: "red"}
_STARTS = {
    OK: "starts",
    UNKNOWN: "may not start",
    LIKELY_FAILS: "likely fails",
    FAILS: "does not start",
}
_INSTRUCTIONS_ALONE = "no os or capture, so judged on instructions alone"
Paint = Callable[[str, str | None], str]


def _counted_findings(outcome: Outcome) -> list[Finding]:
    """The problems that are the file's own, and that fail a command."""
    return [
        one for one in outcome.findings if one.verdict != OK and not (one.ignored or one.inherited)
    ]


def _own_verdict(outcomes: Iterable[Outcome]) -> str:
    return worst(one.verdict for outcome in outcomes for one in _counted_findings(outcome))


def _headline(audit: Audit) -> str:
    hosts, several = counted(sum(map(machines, audit.kinds)), "host"), len(audit.results) > 1
    files = counted(len(audit.results), "file") if several else audit.results[0].file
    if audit.verdict == OK:
        is_excused = any(
            one.full_verdict != OK for result in audit.results for one in result.outcomes
        )
        return f"{files}, on {hosts}" + (", but for what audit.ignore covers" if is_excused else "")
    serious = (UNKNOWN,) if audit.verdict == UNKNOWN else (LIKELY_FAILS, FAILS)
    results = [result for result in audit.results if _own_verdict(result.outcomes) in serious]
    hit = sum(
        machines(kind)
        for place, kind in enumerate(audit.kinds)
        if any(result.outcomes[place].verdict in serious for result in audit.results)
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


def _host_lines(
    audit: Audit,
    problems: Sequence[tuple[Finding, ...] | None],
    words: dict[str, str],
    paint: Paint,
) -> Iterator[str]:
    """`problems` has an entry for each kind of host: None for one that it is not meant for."""
    groups: dict[tuple[Finding, ...], list[Host]] = {}
    for hosts, found in zip(audit.kinds, problems, strict=True):
        if found is not None:
            groups.setdefault(found, []).extend(hosts)
    ordered = sorted(groups, key=lambda found: -VERDICTS.index(Outcome(found).full_verdict))
    for place, found in enumerate(ordered):
        verdict = Outcome(found).full_verdict
        if place < _MOST_GROUPS or not found:
            names = printable(shortened_list(host.name for host in groups[found]))
            yield f"  {paint(words.get(verdict, verdict), _COLOURS[verdict])} on {names}"
            yield from map(printable, _finding_lines(list(found)))
        elif place == _MOST_GROUPS:
            others = (host.name for more in ordered[place:] if more for host in groups[more])
            yield printable(f"  also not ok on {shortened_list(others)}")


def _start_lines(audit: Audit, start: Start, paint: Paint) -> Iterator[str]:
    command = shortened(shlex.join(start.command), 80)
    yield paint(printable(f"Entry point of {start.image}: {command}"), None)
    problems = [
        tuple(one for one in outcome.findings if one.verdict != OK) if outcome.applies else None
        for outcome in start.outcomes
    ]
    yield from _host_lines(audit, problems, _STARTS, paint)
    if start.is_script:
        yield "  It is a script, so this holds only for its interpreter and what it hands over to."


def _result_lines(audit: Audit, result: Result, users: list[str], paint: Paint) -> Iterator[str]:
    yield paint(printable(result.file), None)
    problems = [tuple(_counted_findings(one)) if one.applies else None for one in result.outcomes]
    yield from _host_lines(audit, problems, {}, paint)
    if users:
        yield printable(f"  It is loaded by {shortened_list(map(basename, users), 3)}.")


def _group(result: Result) -> str | None:
    package = result.package and f"package {result.package}"
    return ", in ".join(filter(None, (package, result.layer))) or None


def _problem_parts(audit: Audit, paint: Paint) -> Iterator[list[str]]:
    """The worst files. Of a package or a layer, only the worst few."""
    users: dict[str, list[str]] = {}
    for result in audit.results:
        for name in {name for outcome in result.outcomes for name in outcome.blocked_by}:
            users.setdefault(name, []).append(result.file)
    problems = [result for result in audit.results if _own_verdict(result.outcomes) != OK]
    problems.sort(key=lambda result: -VERDICTS.index(_own_verdict(result.outcomes)))
    groups = list(grouped(problems, lambda result: _group(result) or result.file).items())
    for name, results in groups[:_MOST_SHOWN]:
        is_group, most = bool(_group(results[0])), max(_MOST_SHOWN // len(groups), 1)
        lines = [printable(f"In {name}: {counted(len(results), 'file')}")] if is_group else []
        for result in results[:most]:
            own = users.get(result.file) or users.get("/" + result.file.partition(":/")[2], [])
            lines += [
                f"{'  ' * is_group}{line}" for line in _result_lines(audit, result, own, paint)
            ]
        if others := [basename(result.file) for result in results[most:]]:
            lines.append(printable(f"  Also not ok: {shortened_list(others)}."))
        yield lines
    if rest := [found[0].package or name for name, found in groups[_MOST_SHOWN:]]:
        yield [printable(f"Also not ok: {shortened_list(rest)}. --format json lists all.")]


def _tier_lines(audit: Audit) -> Iterator[str]:
    hosts: dict[str, list[str]] = {}
    for place, kind in enumerate(audit.kinds):
        tiers = {tier for result in audit.results for tier in result.outcomes[place].tiers}
        hosts.setdefault(", ".join(sorted(tiers)), []).extend(host.name for host in kind)
    yield from (
        f"Tier {tiers} on {shortened_list(hosts[tiers])}." for tiers in sorted(hosts) if tiers
    )


def _ignored_lines(audit: Audit) -> Iterator[str]:
    found = {
        one.file or result.file: one
        for result in audit.results
        for outcome in result.outcomes
        for one in reversed(outcome.findings)
        if one.ignored and one.verdict != OK and not one.inherited
    }
    for file, finding in list(found.items())[:_MOST_SHOWN]:
        yield f"Ignored: {file} ({finding.verdict}): {shortened(finding.cause, 100)}"
    if rest := list(found)[_MOST_SHOWN:]:
        yield f"Also ignored: {shortened_list(map(basename, rest))}."
    if audit.idle_patterns:
        yield f"audit.ignore: no audited file matches {shortened_list(audit.idle_patterns, 10)}."


def _footnotes(audit: Audit) -> Iterator[str]:
    yield from _tier_lines(audit)
    outcomes = [(result, outcome) for result in audit.results for outcome in result.outcomes]
    notes: dict[str, set[str]] = {}
    for result, outcome in outcomes:
        for note in [finding for finding in outcome.findings if finding.verdict == OK]:
            notes.setdefault(note.cause, set()).add(basename(note.file or result.file))
    for cause, files in list(notes.items())[:_MOST_SHOWN]:
        yield f"{shortened_list(sorted(files), 3)}: {cause}."
    if len(notes) > _MOST_SHOWN:
        yield f"--format json has {counted(len(notes) - _MOST_SHOWN, 'more note')}."
    yield from _ignored_lines(audit)
    if needs := sorted({name for _, outcome in outcomes for name in outcome.needs}):
        yield f"Needed from the host, and not checked: {shortened_list(needs, 12)}."
    if bare := [host.name for hosts in audit.kinds if _is_bare(audit, hosts[0]) for host in hosts]:
        yield f"{shortened_list(bare)}: {_INSTRUCTIONS_ALONE}."
    if audit.skipped:
        yield f"Skipped {counted(audit.skipped, 'file')} with no native code."


def _is_bare(audit: Audit, host: Host) -> bool:
    return audit.uses_hosts and HostLoader.of(host) is None


def text_report(audit: Audit, paint: Paint) -> str:
    headline = [f"{paint(audit.verdict, _COLOURS[audit.verdict])}: {printable(_headline(audit))}"]
    starts = [list(_start_lines(audit, start, paint)) for start in audit.starts]
    parts = [
        *starts,
        headline,
        *_problem_parts(audit, paint),
        list(map(printable, _footnotes(audit))),
    ]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def _json_outcome(outcome: Outcome, is_bare: bool) -> dict[str, object]:
    problems = [finding for finding in outcome.findings if finding.verdict != OK]
    listed, unlisted = problems[:_MOST_IN_JSON], len(problems) - _MOST_IN_JSON
    reasons = [f"{finding.statement}. {finding.remedy or ''}".strip() for finding in listed]
    notes = [finding.statement for finding in outcome.findings if finding.verdict == OK]
    return {
        "verdict": outcome.full_verdict,
        "ignored": outcome.full_verdict != outcome.verdict,
        "reasons": reasons + [f"and {unlisted:,} more"] * (unlisted > 0),
        "evidence": [
            {"file": finding.file, **finding.evidence._asdict()}
            for finding in listed
            if finding.evidence
        ],
        "blocked_by": outcome.blocked_by,
        "tiers": outcome.tiers,
        "needs": outcome.needs,
        "notes": [*notes, _INSTRUCTIONS_ALONE] if is_bare else notes,
    }


def json_report(audit: Audit) -> dict[str, object]:
    bare = [_is_bare(audit, hosts[0]) for hosts in audit.kinds]

    def rows(first: dict[str, object], outcomes: tuple[Outcome, ...]) -> Iterator[object]:
        for hosts, outcome, is_bare in zip(audit.kinds, outcomes, bare, strict=True):
            if outcome.applies:
                shared = _json_outcome(outcome, is_bare)
                yield from ({**first, "host": host.name, **shared} for host in hosts)

    return {
        "schema": 1,
        "verdict": audit.verdict,
        "entry_points": [
            row
            for one in audit.starts
            for row in rows(
                {
                    "image": one.image,
                    "platform": one.platform,
                    "command": one.command,
                    "script": one.is_script,
                },
                one.outcomes,
            )
        ],
        "results": [
            row
            for one in audit.results
            for row in rows(
                {"file": one.file, "package": one.package, "layer": one.layer}, one.outcomes
            )
        ],
        "skipped": audit.skipped,
        "unmatched_ignore": audit.idle_patterns,
    }
