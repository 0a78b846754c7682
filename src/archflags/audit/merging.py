"""Putting together the results of an input's parts."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from archflags.audit.model import OK, Finding, Outcome, Result, in_order

_NOT_ITS_BUILD = Outcome((), applies=False)
NO_CODE = Finding(OK, "holds no native code")


def merged(own: Iterable[Outcome], inner: list[Result]) -> tuple[Outcome, ...]:
    """An archive's outcomes, with those of what is packed in it."""
    outcomes = []
    for place, outcome in enumerate(own):
        parts = [outcome, *(result.outcomes[place] for result in inner)]
        findings = list(outcome.findings)
        for result in inner:
            findings += [
                one._replace(file=f"{result.file}!{one.file}" if one.file else result.file)
                for one in result.outcomes[place].findings
                if not one.inherited and one is not NO_CODE
            ]
        needs = sorted({name for part in parts for name in part.needs})
        tiers = sorted({name for part in parts for name in part.tiers})
        outcomes.append(Outcome(in_order(findings), tuple(needs), tuple(tiers)))
    return tuple(outcomes)


def spread(outcomes: Sequence[Outcome], places: list[int], count: int) -> tuple[Outcome, ...]:
    """The outcomes of some hosts, among those of all."""
    placed = dict(zip(places, outcomes, strict=True))
    return tuple(placed.get(at, _NOT_ITS_BUILD) for at in range(count))


def joined(files: list[Result], archives: list[Result]) -> list[Result]:
    """A program with files packed in it is one result."""
    results = {result.file: result for result in files}
    for result in archives:
        if own := results.get(result.file):
            pairs = zip(own.outcomes, result.outcomes, strict=True)
            outcomes = (b._replace(findings=in_order(a.findings + b.findings)) for a, b in pairs)
            result = own._replace(outcomes=tuple(outcomes))
        results[result.file] = result
    return list(results.values())
