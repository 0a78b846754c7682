"""What the check of a build found, in words, each problem with its way out."""

from __future__ import annotations

import json
import os
from typing import TYPE_CHECKING, NamedTuple

from archflags.audit.model import Finding
from archflags.enforce.outputs import shown
from archflags.errors import ArchflagsError
from archflags.fleet.model import Fleet, Host
from archflags.text import counted, grouped, shortened_list

if TYPE_CHECKING:
    from archflags.enforce.origins import Piece, Source

_MOST_SHOWN = 5


class UnsafeBuildError(ArchflagsError):
    """The build made something that a host cannot run."""

    status = 1


class Problem(NamedTuple):
    path: str
    hosts: tuple[Host, ...]
    finding: Finding
    #: Where the code came from, if that is known.
    source: Source | None = None
    piece: Piece | None = None


class Checked(NamedTuple):
    files: list[str]
    problems: list[Problem]
    #: Problems under `audit.ignore`.
    ignored: list[Problem]
    #: Files that the audit could not judge in full.
    doubtful: list[str]
    #: Files for other systems or architectures.
    foreign: list[str]
    #: Files with code under `build.keep` that the audit would have failed.
    trusted: list[str]

    @classmethod
    def empty(cls) -> Checked:
        return cls(*([] for _ in cls._fields))

    def summary(self, target: str) -> list[str]:
        """Only what was established. The first line says whether the build was held."""
        checked = f"checked {counted(len(self.files), 'file')}"
        if not self.files:
            lines = ["not checked: the build made no program or library for x86-64 Linux"]
        elif self.ignored or self.doubtful:
            lines = [f"{checked} for {target}, and found no fault but for these:"]
        else:
            lines = [f"held the build to {target}: {checked}"]
        for path, own in grouped(self.ignored, lambda problem: problem.path).items():
            lines.append(f"ignored (audit.ignore): {_statement(path, own)}")
        if doubtful := sorted(set(map(shown, self.doubtful))):
            lines.append(
                f"{shortened_list(doubtful)}: in part not judged; `archflags audit` says why"
            )
        if trusted := sorted(set(map(shown, self.trusted))):
            lines.append(
                f"{shortened_list(trusted)}: code under build.keep is taken on trust, though no "
                "check of the CPU was found before it"
            )
        if self.foreign:
            lines.append(
                f"not checked, as built for another system: {shortened_list(self.foreign)}"
            )
        return lines

    def raise_problems(self, fleet: Fleet) -> None:
        by_file = grouped(self.problems, lambda problem: problem.path)
        if not by_file:
            return
        lines = [f"the build made {counted(len(by_file), 'file')} that not every host can run"]
        for path, own in list(by_file.items())[:_MOST_SHOWN]:
            lines += [
                f"  {_statement(path, own)}",
                *(f"    {line}" for line in _advice(fleet, own[0])),
            ]
        if rest := list(by_file)[_MOST_SHOWN:]:
            lines.append(f"  Also: {shortened_list(map(shown, rest))}")
        pattern = json.dumps([*fleet.ignore, f"*/{os.path.basename(next(iter(by_file)))}"])
        raise UnsafeBuildError(
            "\n".join(lines),
            f"If such a file never runs on those hosts, or is sound after all, put this in "
            f"{fleet.path.name}:\n    audit: {{ignore: {pattern}}}",
        )


def _statement(path: str, problems: list[Problem]) -> str:
    hosts = shortened_list(dict.fromkeys(host.name for one in problems for host in one.hosts))
    return f"{shown(path)}, on {hosts}: {problems[0].finding.cause}"


def _advice(fleet: Fleet, problem: Problem) -> list[str]:
    from archflags.enforce.origins import Source

    source, piece = problem.source, problem.piece
    if problem.finding.evidence is None:
        return [problem.finding.remedy or ""]
    keep = json.dumps([*fleet.keep, os.path.basename(piece.source_file) if piece else "SOURCE"])
    if_guarded = f"If it runs only after a check of the CPU, list it: build: {{keep: {keep}}}"
    reach = (
        "Have the build call its compiler by name or as $CC (with Make, pass CC=gcc). A build "
        "folder that was configured without archflags keeps its compilers: delete it."
    )
    ways_out = {
        Source.EARLIER: ["Delete it or its build folder, or run `make clean`, and build again."],
        Source.PREBUILT: [
            "Get a build of it for older CPUs, or build it under `archflags exec` too."
        ],
        Source.ASSEMBLY: [
            "A configure script may have picked it for this machine's CPU. Start from a clean tree "
            "under `archflags exec --emulate`, where such scripts see the baseline.",
            if_guarded,
        ],
        Source.UNHELD: [reach, if_guarded],
        Source.LAUNCHER: [
            "The source asks for it: by a target attribute or pragma, or by inline assembly. If a "
            "configure script chose that, start afresh under `archflags exec --emulate`.",
            if_guarded,
        ],
        Source.KEPT: ["Its static initialisers run on every host. Move them to another source."],
    }
    if source is None:
        return [
            "No launcher saw it made: it was copied in, or its compiler is out of reach.",
            reach,
        ]
    where = f": {piece.name}" if piece else ""
    return [f"It comes from {source.value}{where}", *ways_out[source]]
