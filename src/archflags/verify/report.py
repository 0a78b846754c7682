"""Results as a table with explanations, and as JSON."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence

from archflags.fleet.model import Fleet
from archflags.text import columns, shortened, shortened_list
from archflags.verify.explain import listed, reasons, summary, tier_names
from archflags.verify.outcome import Outcome, Result
from archflags.verify.traps import Fault

_LINES_SHOWN = 60


def as_json(results: Sequence[Result], fleet: Fleet, removed: list[str]) -> dict[str, object]:
    return {
        "schema": 1,
        "results": [_entry(result, fleet) for result in results],
        "removed_variables": removed,
        "set_aside": fleet.set_aside_document(),
    }


def _entry(result: Result, fleet: Fleet) -> dict[str, object]:
    cpu, run = result.cpu, result.run
    return {
        "hosts": [host.name for host in result.hosts],
        "outcome": result.outcome.value,
        "not_emulated": sorted(result.not_emulated),
        "cpu": {"vendor": cpu.vendor, "family": cpu.family, "model": cpu.model},
        "tiers_run": [tier.name for tier in result.tiers_run],
        "tiers_not_tested": [tier.name for tier in result.tiers_not_tested],
        "native": result.native is not None,
        "not_hidden": sorted(result.not_hidden),
        "status": run.status,
        "fault": result.fault and _fault(result.fault, fleet),
        "forced_variables": run.forced,
        "reasons": reasons(result, fleet),
        "output": _output(result),
    }


def _fault(fault: Fault, fleet: Fleet) -> dict[str, object]:
    return {
        "file": fault.file,
        "function": fault.function,
        "address": fault.address,
        "instruction": fault.instruction,
        "features": sorted(fault.features),
        "hosts_lacking": [host.name for host in fleet.lacking(fault.features)],
    }


def as_lines(results: Sequence[Result], fleet: Fleet, *, all_output: bool) -> Iterator[str]:
    rows = [["Hosts", "Outcome", "Tier run", "Detail", "Not emulated"]]
    for result in results:
        outcome = _names(result), result.outcome.value, tier_names(result.tiers_run)
        rows.append([*outcome, summary(result), listed(result.not_emulated, 3)])
    if not any(result.tiers_run for result in results):
        rows = [row[:2] + row[3:] for row in rows]
    yield from columns(rows)
    if set_aside := fleet.set_aside_sentence():
        yield set_aside
    for result in results:
        lines = reasons(result, fleet)
        if all_output or result.outcome is not Outcome.passed:
            lines += _shown_output(result, all_output)
        if lines:
            yield f"\n{_names(result)}: {result.outcome.value}"
            yield from (f"  {line}" for line in lines)
    if limits := " ".join(_limits_of_a_pass(results)):
        yield "\n" + textwrap.fill(limits, 100)


def _names(result: Result) -> str:
    return shortened_list((shortened(host.name, 60) for host in result.hosts), 3)


def _output(result: Result) -> str:
    return result.run.output.decode(errors="replace")


def _shown_output(result: Result, whole: bool) -> list[str]:
    lines = _output(result).splitlines()
    title = "Output:"
    if not whole and len(lines) > _LINES_SHOWN:
        title, lines = "The end of its output (--show-output has more):", lines[-_LINES_SHOWN:]
    return [title, *(f"| {line}" for line in lines)] if lines else []


def _limits_of_a_pass(results: Sequence[Result]) -> Iterator[str]:
    passed = [result for result in results if result.outcome is Outcome.passed]
    if not passed:
        return
    yield "A pass covers only the code that ran."
    if any(result.not_emulated for result in passed):
        yield "Paths for features that were not emulated did not run under qemu."
    if any("lzcnt" not in result.hosts[0].features for result in passed):
        yield "qemu does not trap lzcnt, which gives wrong answers on hosts without it."
    yield "`archflags audit` reads the rest."
