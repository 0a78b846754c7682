"""What a run found, for people and as JSON."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from archflags.plan.tuning import Tuning
from archflags.text import columns, counted, grouped, shortened, shortened_list
from archflags.tune.budget import TIER_WIDTH
from archflags.tune.noise import Speed

#: A tier that gains less than this over the one below it is not worth its bytes and build time.
WORTHWHILE = 1.05
# An idle virtual machine can scatter by more than this, through its neighbours.
_NOTABLE_NOISE = 0.1


class TierReport(NamedTuple):
    name: str
    machines: int
    #: All but the name and the machines is missing for a tier that this machine cannot run.
    seconds: float | None = None
    over_baseline: float | None = None
    over_native: float | None = None
    over_untuned: float | None = None
    size: int | None = None
    #: The tier that its hosts would run without it, and its speed over that one.
    fallback: tuple[str, Speed] | None = None
    tuning: Tuning | None = None

    @property
    def is_worth_shipping(self) -> bool | None:
        """None where the measurements do not settle it."""
        if self.fallback is None:
            return None if self.seconds is None else True
        speed = self.fallback[1]
        return speed.estimate >= WORTHWHILE and (speed.low > 1 or None)


class Fused(NamedTuple):
    """What -ffp-contract=fast does to the best tier."""

    tier: str
    speed: Speed
    #: How the result changes, if it does.
    change: str | None


class Report(NamedTuple):
    cpu: str
    compiler: str
    #: The scatter between runs of one build, and the most that is allowed.
    noise: float
    most_noise: float
    compared: str
    builds: int
    seconds: float
    tiers: Sequence[TierReport] = ()
    fused: Fused | None = None
    notes: Sequence[str] = ()

    @property
    def is_noisy(self) -> bool:
        return self.noise > self.most_noise


def _ratio(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def _verdict(tier: TierReport) -> str:
    if tier.fallback is None:
        return "not measured" if tier.seconds is None else "it is the baseline"
    word = {True: "yes", False: "no", None: "unclear"}[tier.is_worth_shipping]
    return f"{word}: {tier.fallback[1].estimate:.2f} times {tier.fallback[0]}"


def _table(tiers: Sequence[TierReport]) -> list[str]:
    header = ["Tier", "Machines", "Seconds", "vs baseline", "vs native", "vs untuned", "Bytes"]
    rows = [
        [
            shortened(tier.name, TIER_WIDTH),
            f"{tier.machines:,}",
            "-" if tier.seconds is None else f"{tier.seconds:.3f}",
            *map(_ratio, (tier.over_baseline, tier.over_native, tier.over_untuned)),
            "-" if tier.size is None else f"{'+' if tier.fallback else ''}{tier.size:,}",
            _verdict(tier),
        ]
        for tier in tiers
    ]
    return columns([[*header, "Worth shipping?"], *rows])


def _choices(tuning: Tuning) -> Iterator[str]:
    if not tuning.choices:
        yield f"{tuning.tier.name}: no recipe beat the defaults by more than the noise."
        return
    yield f"{tuning.tier.name}:"
    by_choice = grouped(sorted(tuning.sources), lambda name: tuning.sources[name])
    rows = [[shortened_list(names, 3), str(choice)] for choice, names in by_choice.items()]
    yield from columns(
        [*rows, ["other sources" if rows else "all sources", str(tuning.rest)]], "  "
    )


def _fused(fused: Fused) -> str:
    ratio = f"{fused.speed.estimate:.2f} times"
    buys = f"make {fused.tier} {ratio} as fast" if fused.speed.is_gain else f"buy nothing ({ratio})"
    if fused.change:
        return f"-ffp-contract=fast would {buys}, and change the result: {fused.change}."
    caution = " Other inputs may round differently by host." if fused.speed.is_gain else ""
    return f"-ffp-contract=fast would {buys}, with the same result here.{caution}"


def report_lines(report: Report) -> Iterator[str]:
    yield (
        f"Measured on {report.cpu} with {report.compiler}: {counted(report.builds, 'build')} in "
        f"{report.seconds / 60:.1f} minutes, with {report.noise:.1%} noise."
    )
    if report.is_noisy:
        yield (
            f"That is too noisy to tell gains from luck (--max-noise is {report.most_noise * 100:g}"
            "%), so nothing was changed.\nStop other work on this machine, or give a benchmark "
            "that does the same work in every run and takes about a second."
        )
        return
    if report.noise > _NOTABLE_NOISE:
        yield "This machine is noisy, so only large gains were taken. A quieter one may find more."
    yield from [f"Compared: {report.compared}.", "", *_table(report.tiers), ""]
    for tier in report.tiers:
        if tier.tuning:
            yield from _choices(tier.tuning)
    if report.fused:
        yield _fused(report.fused)
    yield from report.notes
    if any(tier.seconds is None for tier in report.tiers):
        yield "To tune a tier that was not measured, run the same command on one of its hosts."


def report_document(report: Report) -> dict[str, object]:
    fused = report.fused and {
        "tier": report.fused.tier,
        "speed": report.fused.speed.estimate,
        "changes_result": bool(report.fused.change),
    }
    tiers = [
        {
            "name": tier.name,
            "machines": tier.machines,
            "seconds": tier.seconds,
            "vs_baseline": tier.over_baseline,
            "vs_native": tier.over_native,
            "vs_untuned": tier.over_untuned,
            "bytes": tier.size,
            "worth_shipping": tier.is_worth_shipping,
        }
        for tier in report.tiers
    ]
    facts = ("cpu", "compiler", "noise", "compared", "builds", "seconds", "notes")
    return {
        "schema": 1,
        **{name: getattr(report, name) for name in facts},
        "too_noisy": report.is_noisy,
        "tiers": tiers,
        "fp_contract_fast": fused,
    }
