"""Judging what a build made: it runs on every host, or the build fails and says why."""

from __future__ import annotations

import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from archflags.audit.code import rules
from archflags.audit.ignore import is_ignored
from archflags.audit.instructions import judge_elf
from archflags.audit.model import FAILS, LIKELY_FAILS, UNKNOWN, Finding, Kind
from archflags.audit.run import audit
from archflags.binary.file import ElfFile, open_elf
from archflags.binary.symbols import read_symbols
from archflags.enforce.origins import Origins, Piece, Source, code_pattern, pieces_of
from archflags.enforce.outputs import ARCHIVE, FOREIGN, LINKED, WHEEL, Compiled, shown
from archflags.enforce.problems import Checked, Problem
from archflags.fleet.model import Fleet, Host
from archflags.isa.levels import Target
from archflags.plan.model import Plan

_FAILING = (FAILS, LIKELY_FAILS)


class _Flagged(NamedTuple):
    """One finding of the audit, and the hosts that it holds for."""

    output: str
    finding: Finding
    hosts: tuple[Host, ...]


def _audited(fleet: Fleet, paths: Iterable[str]) -> Iterator[_Flagged]:
    if listed := list(map(Path, paths)):
        found = audit(fleet, listed, lambda _: None)
        for result in found.results:
            for hosts, outcome in zip(found.kinds, result.outcomes, strict=True):
                own = (one for one in outcome.findings if not one.inherited)
                yield from (_Flagged(result.file, one, hosts) for one in own)


def _subject(flagged: _Flagged) -> tuple[str, ElfFile]:
    """The path and the content of the file that a finding is about."""
    output, member = flagged.output, flagged.finding.file
    if member and output.endswith(".whl"):
        with zipfile.ZipFile(output) as wheel:
            return f"{output}/{member}", ElfFile(wheel.read(member), member)
    return member or output, open_elf(member or output)


def _has_kept_entry(elf: ElfFile, start: int, end: int) -> bool:
    """Whether a program or module is itself the variant for newer CPUs, or is neither of these."""
    entries = [s.value for s in read_symbols(elf) if s.name == "main" or s.name[:7] == "PyInit_"]
    return not entries or any(start <= entry < end for entry in entries)


class _Checker:
    def __init__(self, fleet: Fleet, origins: Origins) -> None:
        self._fleet, self._origins = fleet, origins
        self.result = Checked.empty()

    def _excuses(self, source: Source | None, finding: Finding) -> bool:
        """Compiled for the baseline, code needs more only where its source asks for that.

        It is then the project's to guard, unless the audit shows that nothing can.
        """
        is_bare = finding.evidence and finding.evidence.rule == rules.UNCHECKED.name
        return source is Source.KEPT or (
            source is Source.LAUNCHER and finding.verdict != FAILS and not is_bare
        )

    def _trace(self, flagged: _Flagged, path: str, elf: ElfFile) -> Problem | None:
        """Pass over the code that is known to be good, until other code fails or none is left."""
        link, host = self._origins.link_of(path), flagged.hosts[0]
        finding: Finding | None = flagged.finding
        trusted: list[tuple[int, int]] = []
        while finding and finding.verdict in _FAILING:
            evidence = finding.evidence
            if evidence is None or (evidence.start, evidence.end) in trusted:
                return Problem(path, flagged.hosts, finding)
            span = evidence.start, evidence.end
            origin = self._origins.trace(elf, link, *span, evidence.address)
            source = origin.source if origin else self._origins.untraced_source(link)
            piece = origin and origin.piece
            if not self._excuses(source, finding):
                return Problem(path, flagged.hosts, finding, source, piece)
            if source is Source.KEPT:
                self.result.trusted.append(path)
            if origin is None:
                return None
            if finding.verdict == FAILS and not _has_kept_entry(elf, origin.start, origin.end):
                return Problem(path, flagged.hosts, finding, source, piece)
            names = {symbol.name for symbol in read_symbols(origin.piece.elf) if symbol.section}
            same = ((s.value, s.value + s.size) for s in read_symbols(elf) if s.name in names)
            trusted += [span, (origin.start, origin.end), *same]
            if source is Source.KEPT and self._origins.made_all_of(link):
                return None
            finding = judge_elf(elf, [host.features], trusted).on(host)
        return None

    def _of_archive(self, flagged: _Flagged) -> Problem | None:
        finding = flagged.finding
        member = finding.evidence and finding.evidence.member
        piece = next((one for one in pieces_of(flagged.output) if one.member == member), None)
        source = piece and self._origins.source_of(piece)
        # Whoever links the archive may hold the check of the CPU.
        if source in (Source.KEPT, Source.LAUNCHER):
            return None
        return Problem(flagged.output, flagged.hosts, finding, source, piece)

    def _add(self, problem: Problem | None) -> None:
        if problem:
            paths = (problem.path, *([problem.piece.path] if problem.piece else []))
            is_excused = problem.finding.ignored or any(
                is_ignored(self._fleet, path) for path in paths
            )
            (self.result.ignored if is_excused else self.result.problems).append(problem)

    def judge_outputs(self, paths: Iterable[str]) -> None:
        for flagged in _audited(self._fleet, paths):
            finding = flagged.finding
            is_about_code = finding.kind in (Kind.INSTRUCTIONS, Kind.LEVEL)
            if finding.kind is Kind.MISSING_LIBRARY:
                # Which libraries ship beside a file is decided after its build.
                continue
            if finding.verdict == UNKNOWN:
                link = self._origins.link_of(flagged.output)
                if not (is_about_code and self._origins.made_all_of(link)):
                    self.result.doubtful.append(flagged.output)
            elif finding.verdict == FAILS or (is_about_code and finding.verdict in _FAILING):
                if flagged.output.endswith(".a"):
                    self._add(self._of_archive(flagged))
                elif finding.evidence and not finding.evidence.member:
                    self._add(self._trace(flagged, *_subject(flagged)))
                else:
                    member = f"/{finding.file}" if flagged.output.endswith(".whl") else ""
                    self._add(Problem(flagged.output + member, flagged.hosts, finding))

    def judge_inputs(self, users: dict[str, list[str]]) -> None:
        """Judge by itself each object of the project that went into an output unheld.

        In a file that checks the CPU for other reasons, the audit could take it for guarded.
        """
        origins = self._origins
        pieces = [
            piece
            for path in users
            if not path.startswith("/usr/")
            for piece in pieces_of(path)
            if not origins.is_vouched_for(piece)
            and origins.source_of(piece) in (Source.EARLIER, Source.UNHELD)
        ]
        with tempfile.TemporaryDirectory(prefix="archflags-") as folder:
            copies = {f"{folder}/{number}.o": piece for number, piece in enumerate(pieces)}
            for path, piece in copies.items():
                Path(path).write_bytes(piece.elf.data)
            for path, finding, hosts in _audited(self._fleet, copies):
                piece = copies[path]
                if finding.evidence and finding.verdict in _FAILING:
                    for output in users[piece.path]:
                        if _has_code_of(output, piece, finding):
                            self._add(
                                Problem(output, hosts, finding, origins.source_of(piece), piece)
                            )


def _has_code_of(output: str, piece: Piece, finding: Finding) -> bool:
    """A linker takes from its inputs only what is used."""
    assert finding.evidence
    *_, symbol, start, end = finding.evidence
    for own in read_symbols(piece.elf):
        if own.name == symbol and 0 < own.section < len(piece.elf.sections):
            code = bytes(piece.elf.contents(piece.elf.sections[own.section])[start:end])
            pattern, _ = code_pattern(code, finding.evidence.address - start)
            return output.endswith(".whl") or bool(pattern.search(Path(output).read_bytes()))
    return True


def _fleet_of(plan: Plan, tier: Target | None) -> Fleet:
    if tier is None:
        return plan.fleet
    features = tier.features | plan.common
    served = [own.hosts for own in plan.tiers if own.target == tier and own.hosts] or [
        plan.fleet.hosts
    ]
    host = Host(f"a CPU of the tier {tier.name}", features, features, tier.name)
    vendors = {one.identity for one in served[0]}
    return plan.fleet._replace(hosts=tuple(host._replace(identity=one) for one in vendors))


def _archives_to_judge(files: Sequence[Compiled], linked: set[str]) -> list[str]:
    """Of a library that is built in parts, one may hold the check of the CPU for the others."""
    archives = {file.path for file in files if file.kind == ARCHIVE}
    members = {path: {piece.member for piece in pieces_of(path)} for path in archives}
    return sorted(
        path
        for path in archives - linked
        if members[path] and not any(members[path] < members[other] for other in archives)
    )


def check_files(
    plan: Plan, files: Sequence[Compiled], origins: Origins, tier: Target | None = None
) -> Checked:
    """Judge a build's outputs against the fleet, or against the features of one tier."""
    checker = _Checker(_fleet_of(plan, tier), origins)
    whole = [file.path for file in files if file.kind in (LINKED, WHEEL)]
    archives = [file.path for file in files if file.kind == ARCHIVE]
    users: dict[str, list[str]] = {path: [path] for path in archives}
    linked = set()
    for output in whole:
        links = origins.links if output.endswith(".whl") else [origins.link_of(output)]
        inputs = [path for link in links if link for path in link.inputs]
        # Where no launcher saw the link, any of the build's objects may be in it.
        for path in inputs if any(links) else origins.objects_near(output):
            users.setdefault(path, []).append(output)
            linked.add(path)
    checker.judge_outputs([*whole, *_archives_to_judge(files, linked)])
    failed = {problem.path for problem in checker.result.problems}
    checker.judge_inputs({path: own for path, own in users.items() if failed.isdisjoint(own)})
    checker.result.files.extend(map(shown, [*whole, *archives]))
    checker.result.foreign.extend(shown(file.path) for file in files if file.kind == FOREIGN)
    return checker.result
