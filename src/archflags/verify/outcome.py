"""What a run says about a host: only what was tested."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from archflags.fleet.model import Fleet, Host
from archflags.isa.features import Features
from archflags.isa.levels import LEVELS, Target, level_of
from archflags.plan.tiers import best_first
from archflags.runtime.selection import Choice
from archflags.verify.cpu import EmulatedCpu
from archflags.verify.supervisor import Run
from archflags.verify.traps import Fault

#: How glibc's loader, NumPy and Go refuse a CPU below their level.
_REFUSAL = re.compile(
    rb"ISA level is lower than required|built with baseline optimizations"
    rb"|can only be run on AMD64 processors with"
)


class Outcome(str, Enum):
    passed = "passed"
    illegal_instruction = "illegal-instruction"
    failed = "failed"
    timed_out = "timed-out"
    not_tested = "not-tested"


class Gap(NamedTuple):
    """Where the emulator fell short of the host."""

    #: What a CPU needs to get past it.
    features: Features
    #: None where the program refused the CPU before any fault.
    fault: Fault | None = None


class Doubt(NamedTuple):
    """Why a native pass was not accepted: what the audit found in a file that it ran."""

    file: str
    finding: str


class Result(NamedTuple):
    #: Hosts with one and the same CPU.
    hosts: Sequence[Host]
    cpu: EmulatedCpu
    outcome: Outcome
    run: Run
    #: The host's own illegal instruction.
    fault: Fault | None = None
    gap: Gap | None = None
    #: This machine's features, if the run was made on its CPU.
    native: Features | None = None
    doubt: Doubt | None = None
    #: Every choice of tier in the runs that count.
    choices: frozenset[Choice] = frozenset()
    #: The host's own tier that qemu did not pick, and that the native run was made for.
    native_tier: Target | None = None
    #: It passed, but not as the host's own tier, and --strict asks for that.
    withheld: bool = False

    @property
    def tiers_run(self) -> list[Target]:
        return best_first(choice.ran for choice in self.choices)

    @property
    def tiers_not_tested(self) -> list[Target]:
        """What the host will pick in some build that ran, and what that build was not run as."""
        host = self.hosts[0]
        ran = {(choice.tiers, choice.ran) for choice in self.choices}
        return best_first(
            pick
            for choice in self.choices
            # A name may cover parts with more features, which pick another tier.
            for features in (host.features, host.usual)
            if (pick := next((t for t in choice.candidates if t.features <= features), None))
            and (choice.tiers, pick) not in ran
        )

    @property
    def not_emulated(self) -> Features:
        return self.hosts[0].features - self.cpu.features

    @property
    def not_hidden(self) -> Features:
        """What a native run could use though the host lacks it."""
        return (self.native or frozenset()) - self.hosts[0].features


#: Runs the command on this machine's CPU, with no tier above the given one.
NativeRunner = Callable[[Target], Run]


def judge(hosts: Sequence[Host], cpu: EmulatedCpu, run: Run, run_natively: NativeRunner) -> Result:
    result = _judge_emulated(hosts, cpu, run, run_natively)
    result = result._replace(choices=result.run.choices)
    for tier in result.tiers_not_tested:
        if result.outcome is not Outcome.passed:
            break
        machine = _this_machine()
        if tier.features <= machine and tier in result.tiers_not_tested:
            run = run_natively(tier)
            outcome, fault, gap = _read(run, hosts[0].usual, machine, emulated=False)
            result = result._replace(
                outcome=outcome,
                run=run,
                fault=fault,
                gap=gap or result.gap,
                native=machine,
                choices=result.choices | run.choices,
                native_tier=tier,
            )
    return result


def _this_machine() -> Features:
    from archflags.fleet.machine import this_host

    return this_host().features


def strictly(result: Result) -> Result:
    """A pass counts only if the host's own tier ran."""
    is_partial = result.outcome is Outcome.passed and result.tiers_not_tested
    return result._replace(outcome=Outcome.not_tested, withheld=True) if is_partial else result


def _judge_emulated(
    hosts: Sequence[Host], cpu: EmulatedCpu, run: Run, run_natively: NativeRunner
) -> Result:
    host = hosts[0].features
    outcome, fault, gap = _read(run, host, cpu.features, emulated=True)
    machine = _this_machine() if gap else frozenset()
    if gap is None or not gap.features or not gap.features <= machine:
        return Result(hosts, cpu, outcome, run, fault, gap)
    run = run_natively(Target.covering(host))
    outcome, fault, further_gap = _read(run, host, machine, emulated=False)
    result = Result(hosts, cpu, outcome, run, fault, further_gap or gap, machine)
    if outcome is Outcome.passed and result.not_hidden:
        # A library that was unloaded is not among the mapped files.
        faulted = [gap.fault.file] if gap.fault and gap.fault.file else []
        doubt = _audit_doubt([*faulted, *run.mapped], hosts[0], result.not_hidden)
        return result._replace(outcome=Outcome.not_tested if doubt else outcome, doubt=doubt)
    return result


def _read(
    run: Run, host: Features, provided: Features, *, emulated: bool
) -> tuple[Outcome, Fault | None, Gap | None]:
    for fault in run.fatal:
        if _is_the_hosts(fault, host, provided):
            return Outcome.illegal_instruction, fault, None
    suspects = run.fatal + (run.doubtful if emulated else [])
    if run.status or run.timed_out:  # A test framework may catch SIGILL and report a failure.
        suspects += [fault for fault in run.caught if not _is_the_hosts(fault, host, provided)]
    if suspects:
        needed = frozenset().union(*(fault.features for fault in suspects))
        return Outcome.not_tested, None, Gap(needed, suspects[0])
    if run.timed_out:
        return Outcome.timed_out, None, None
    if run.status == 0:
        return Outcome.passed, None, None
    refused_level = LEVELS[level_of(host)] if _REFUSAL.search(run.output) else frozenset()
    wanted = (run.guarded | refused_level) - provided
    if wanted and wanted <= host:
        return Outcome.not_tested, None, Gap(wanted)
    return Outcome.failed, None, None


def _is_the_hosts(fault: Fault, host: Features, provided: Features) -> bool:
    """Whether the real host would have faulted too."""
    if fault.features:
        return not fault.features <= host
    # An instruction of no known feature may belong to any that the run went without.
    return fault.deliberate or fault.instruction is None or host <= provided


def _is_elf(file: str) -> bool:
    """Data and devices are mapped too, and the command may have deleted a file."""
    with suppress(OSError):
        if os.path.isfile(file):
            with open(file, "rb") as stream:
                return stream.read(4) == b"\x7fELF"
    return False


def _audit_doubt(files: list[str], host: Host, not_hidden: Features) -> Doubt | None:
    """Why a run may have passed only thanks to these features, unless the audit clears it."""
    from archflags.audit.model import OK
    from archflags.audit.run import audit

    paths = [Path(file) for file in dict.fromkeys(files) if _is_elf(file)]
    results = audit(Fleet(Path(), (host,)), paths, progress=lambda _: None).results if paths else ()
    doubts = (
        Doubt(finding.file or result.file, finding.statement)
        for result in results
        for finding in result.outcomes[0].findings
        if finding.verdict != OK
        and finding.evidence
        and not_hidden.intersection(finding.evidence.features)
    )
    return next(doubts, None)
