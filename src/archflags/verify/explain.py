"""The sentences that explain a result, for people and for JSON alike."""

from __future__ import annotations

import shlex
import signal
from collections.abc import Iterator, Sequence

from archflags.fleet.model import Fleet
from archflags.isa.features import Features, in_table_order
from archflags.isa.levels import Target
from archflags.text import shortened, shortened_list
from archflags.verify.outcome import Gap, Outcome, Result
from archflags.verify.traps import Fault


def listed(features: Features, most: int = 5) -> str:
    return shortened_list(in_table_order(features), most)


def place(fault: Fault) -> str:
    file = fault.file or "code made at run time"
    if fault.address is not None:
        file += f" at {fault.address:#x}"
    return f"{fault.function} in {file}" if fault.function else file


def summary(result: Result) -> str:
    """A few words for the table."""
    if result.fault:
        missing = result.fault.features - result.hosts[0].features
        return f"needs {listed(missing)}" if missing else "no feature is missing"
    if result.outcome is Outcome.failed:
        status = result.run.status
        return f"exit status {status}" if status > 0 else signal.strsignal(-status) or "killed"
    if result.doubt:
        return "the audit cannot rule out a crash"
    if result.outcome is Outcome.not_tested and result.gap and not result.withheld:
        return f"cannot run {listed(result.gap.features) or 'an unknown instruction'} here"
    if untested := result.tiers_not_tested if result.outcome is not Outcome.timed_out else []:
        return f"tier {tier_names(untested)} was not tested"
    return "" if result.native is None else "ran natively"


def tier_names(tiers: Sequence[Target]) -> str:
    """Short enough for a table: a tier may have ten extras."""
    return ", ".join(shortened(tier.name, 32) for tier in tiers)


def reasons(result: Result, fleet: Fleet) -> list[str]:
    lines = list(_crash(result.fault, result, fleet)) if result.fault else []
    if result.gap:
        lines += _shortfall(result.gap, result, fleet)
    if result.outcome is Outcome.timed_out:
        lines.append(
            "It was killed at the timeout. Emulation is slow: if it did not hang, raise --timeout."
        )
    return [*lines, *_tiers(result, fleet), *_remarks(result)]


def _tiers(result: Result, fleet: Fleet) -> Iterator[str]:
    if tier := result.native_tier:
        yield f"qemu cannot run the host's tier, {tier.name}, so it ran on this machine's own CPU."
    if result.outcome is Outcome.passed or result.withheld:
        for tier in result.tiers_not_tested:
            yield f"The host will pick tier {tier.name}, which was not tested."
        if result.tiers_not_tested:
            yield f"Way out: verify on a machine that can run it, or use {_audit(fleet, None)}."


def _audit(fleet: Fleet, file: str | None) -> str:
    return f"`{shlex.join(['archflags', 'audit', str(fleet.path), file or 'PATH'])}`"


def _crash(fault: Fault, result: Result, fleet: Fleet) -> Iterator[str]:
    if fault.instruction is None:
        yield f"{fault.file} was sent SIGILL: no instruction of its own raised it."
        return
    yield f"Illegal instruction: {fault.instruction}"
    yield f"Where: {place(fault)}"
    if fault.deliberate:
        yield "This is a trap that the compiler put there, as for __builtin_trap or a failed check."
        yield "Way out: debug the program. No feature is missing, so other flags will not help."
    elif not fault.features:
        yield "It belongs to no feature that archflags knows, and may be data that was run as code."
    else:
        lacking = shortened_list(shortened(host.name, 60) for host in fleet.lacking(fault.features))
        yield f"Needs: {listed(fault.features)}. Hosts that lack it: {lacking}"
        rebuild = shlex.join(["archflags", "exec", str(fleet.path), "--"])
        yield (
            f"Way out: rebuild it in a clean folder with `{rebuild} BUILD COMMAND`, "
            "or get a build for older CPUs."
        )
        yield "If its configure script picks code by this machine's CPU, give exec --emulate too."
        host = result.hosts[0]
        if host.virtual and fault.features <= (host.hardware or fault.features):
            has = "has it" if host.hardware else "may have it"
            yield f"Or change the hypervisor's CPU model: the hardware under this guest {has}."


def _shortfall(gap: Gap, result: Result, fleet: Fleet) -> Iterator[str]:
    needs = listed(gap.features)
    if gap.fault is None:
        yield f"The program refused the emulated CPU, which lacks the host's {needs}."
    else:
        has = f"The host has {needs}" if needs else "The host may have it"
        yield f"{has}, but {gap.fault.instruction} faulted here: {place(gap.fault)}"
    if doubt := result.doubt:
        yield f"It passed natively, but this machine has more than the host: {doubt.finding}"
        yield f"Way out: see {_audit(fleet, doubt.file)}."
        return
    if result.outcome is Outcome.not_tested and not result.withheld:
        audit = _audit(fleet, gap.fault.file if gap.fault else None)
        yield f"Way out: verify on a machine that has {needs or 'it'}, or use {audit}."
        return
    yield "So the command ran again on this machine's own CPU."
    if result.not_hidden:
        yield f"That run cannot catch what else the host lacks: {listed(result.not_hidden, 12)}"


def _remarks(result: Result) -> Iterator[str]:
    run = result.run
    for fault in run.caught[:3]:
        yield f"A handler caught SIGILL on {fault.instruction} and went on: {place(fault)}"
    if run.forced:
        yield f"The command set {', '.join(run.forced)}: this outcome holds only with that setting."
    if run.left_running:
        yield f"Killed what the command left running: {shortened_list(run.left_running)}"
