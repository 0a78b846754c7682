"""Verdicts, as plain immutable data."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

from archflags.fleet.model import Host

OK, UNKNOWN, LIKELY_FAILS, FAILS = "ok", "unknown", "likely-fails", "fails"
#: Best first.
VERDICTS = (OK, UNKNOWN, LIKELY_FAILS, FAILS)


def worst(verdicts: Iterable[str]) -> str:
    return max(verdicts, key=VERDICTS.index, default=OK)


class Kind(str, Enum):
    """What a finding is about."""

    INSTRUCTIONS = "instructions"
    #: A level that the file records: an ISA note, GOAMD64, a guard, or its lowest tier.
    LEVEL = "level"
    SYMBOL_VERSION = "symbol-version"
    MISSING_LIBRARY = "missing-library"
    #: Any other refusal of the loader's or the kernel's.
    LOADER = "loader"
    #: The file, or a part of it, could not be read.
    UNREAD = "unread"


class Evidence(NamedTuple):
    """An instruction that the host lacks."""

    features: tuple[str, ...]
    instruction: str
    function: str | None
    #: In an object, the offset within its section.
    address: int
    #: The object, within an archive.
    member: str | None
    #: The compiler flag that probably caused it.
    flag: str
    #: The name of the rule that gave the finding, from `audit/code/rules.py`.
    rule: str
    #: The function's name as the file has it, where `function` is demangled.
    symbol: str | None
    #: Where the function starts and ends, counted as `address` is.
    start: int
    end: int


class Finding(NamedTuple):
    """One reason for a verdict. With the verdict `ok`, it is only a note."""

    verdict: str
    cause: str
    remedy: str | None = None
    evidence: Evidence | None = None
    #: The file that it is about, where that is a wheel's member or a library of the audited file.
    file: str | None = None
    #: What it has in common with other files' findings, which a report then shows only once.
    topic: str | None = None
    kind: Kind = Kind.INSTRUCTIONS
    #: Its file is under `audit.ignore`.
    ignored: bool = False
    #: Its file has a result of its own in this audit, where the fault is counted.
    inherited: bool = False

    def at_most(self, verdict: str) -> Finding:
        return self._replace(verdict=min(self.verdict, verdict, key=VERDICTS.index))

    @property
    def statement(self) -> str:
        return f"{self.file}: {self.cause}" if self.file else self.cause


class Outcome(NamedTuple):
    """What becomes of one file on one kind of host."""

    #: Worst first.
    findings: tuple[Finding, ...]
    #: Libraries that the host must provide, of which we cannot tell whether it does.
    needs: tuple[str, ...] = ()
    #: The tiers that the host picks, if the file is or holds selectors.
    tiers: tuple[str, ...] = ()
    #: The libraries that it loads, and whose faults are reported as their own.
    blocked_by: tuple[str, ...] = ()
    #: False where the file belongs to a platform of an image that the host does not get.
    applies: bool = True

    @property
    def verdict(self) -> str:
        """Without the findings under `audit.ignore`."""
        return worst(finding.verdict for finding in self.findings if not finding.ignored)

    @property
    def full_verdict(self) -> str:
        return worst(finding.verdict for finding in self.findings)


def in_order(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Worst first, the ignored last, and each statement once."""
    once: dict[str, Finding] = {}
    for finding in sorted(findings, key=lambda one: (one.ignored, -VERDICTS.index(one.verdict))):
        once.setdefault(finding.statement, finding)
    return tuple(once.values())


class Result(NamedTuple):
    file: str
    #: One for each kind of host.
    outcomes: tuple[Outcome, ...]
    #: The installed package that it belongs to. Looked up only where something is wrong.
    package: str | None = None
    #: In an image, its layer: `layer 3 (COPY app /app)`.
    layer: str | None = None

    @property
    def verdict(self) -> str:
        return worst(outcome.verdict for outcome in self.outcomes)


class Start(NamedTuple):
    """Whether the entry point of an image starts."""

    image: str
    platform: str
    command: tuple[str, ...]
    #: One for each kind of host. `audit.ignore` does not make it start.
    outcomes: tuple[Outcome, ...]
    #: It is a script, of which only the interpreter and the programs that it names were judged.
    is_script: bool = False


class Audit(NamedTuple):
    #: The hosts, grouped by all that can change a verdict.
    kinds: tuple[tuple[Host, ...], ...]
    results: tuple[Result, ...]
    #: The files in folders and images that hold no native code.
    skipped: int
    #: What was wrong with each file that could not be read.
    errors: tuple[str, ...]
    starts: tuple[Start, ...] = ()
    #: The patterns of `audit.ignore` that match no audited file.
    idle_patterns: tuple[str, ...] = ()
    #: Whether any file is left to the hosts' loaders, which those in an image are not.
    uses_hosts: bool = True

    @property
    def verdict(self) -> str:
        return worst(result.verdict for result in self.results)
