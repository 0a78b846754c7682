"""A fleet, as plain immutable data."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from archflags.catalog.cpu import Identity
from archflags.errors import ArchflagsError
from archflags.files import MIB
from archflags.isa.features import Features
from archflags.isa.levels import V3, Level, Target, level_of
from archflags.text import counted, shortened, shortened_list

#: The most that `dispatch.tiers` may list. With the baseline, each must fit a bit of a C unsigned.
MOST_TIERS = 16
MOST_HOSTS = 250_000
#: Kubernetes is made for 5,000 nodes, which kubectl prints in about 100 MB.
MOST_INVENTORY_BYTES = 512 * MIB


def check_number_of_hosts(number: int, line: int | None = None) -> None:
    if number > MOST_HOSTS:
        cause = f"it has over {MOST_HOSTS:,} hosts"
        raise ArchflagsError(cause, "Use `count` for like ones.", line=line)


class Runtime(NamedTuple):
    """What `archflags probe` saw of a host's loader."""

    #: `glibc 2.36` or `musl 1.2.4`.
    libc: str | None = None
    #: Every name that the loader would find; None where the capture does not list them.
    libraries: frozenset[str] | None = None
    #: The highest GLIBCXX symbol version of its libstdc++, such as `3.4.30`.
    glibcxx: str | None = None
    #: Some libraries, each with every symbol version that it defines.
    versions: tuple[tuple[str, frozenset[str]], ...] = ()


class Host(NamedTuple):
    name: str
    #: What it is certain to run.
    features: Features
    #: What it usually has: a superset, for dispatch tiers only.
    usual: Features
    #: The evidence in a few words, for reports: `Hygon C86 7285`, `guest core2duo`.
    described: str
    count: int = 1  # type: ignore[assignment]
    identity: Identity = Identity()
    #: A hypervisor's CPU model decides its features.
    virtual: bool = False
    #: What the CPU beneath such a guest has, where the fleet names it.
    hardware: Features | None = None
    #: The release, as `ID-VERSION_ID` of os-release: `ubuntu-22.04`.
    os: str | None = None
    runtime: Runtime = Runtime()
    #: What the user should know about how the evidence was read.
    notes: tuple[str, ...] = ()
    #: The format of the inventory that lists it: `slurm`, `kubernetes`.
    listed_by: str | None = None

    @property
    def level(self) -> Level:
        return level_of(self.features)

    @property
    def masked(self) -> bool:
        """A hypervisor hides a higher level from it, or may: real servers have v3 by now."""
        if self.hardware is None:
            return self.virtual and self.level < V3
        return self.virtual and self.level < level_of(self.hardware)


def machines(hosts: Iterable[Host]) -> int:
    """How many machines these hosts stand for."""
    return sum(host.count for host in hosts)


class SetAside(NamedTuple):
    """A host of another architecture, which needs a build of its own."""

    name: str
    #: As `uname -m` prints it on Linux: `aarch64`.
    architecture: str
    count: int = 1  # type: ignore[assignment]


class Fleet(NamedTuple):
    path: Path
    hosts: tuple[Host, ...]
    #: PEP 440 specifiers by compiler family.
    compilers: Mapping[str, str] = {}
    exact: bool = False
    require: Features = frozenset()
    keep: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    #: Patterns of files whose findings are reported and don't fail a command.
    ignore: tuple[str, ...] = ()
    #: The user's own tiers; None leaves the choice to the plan.
    tiers: tuple[Target, ...] | None = None
    #: The file that `archflags tune` wrote. It need not exist yet.
    tuning: Path | None = None
    set_aside: tuple[SetAside, ...] = ()
    #: Every capture and inventory that was read, and the absolute patterns that found them.
    captures: tuple[Path, ...] = ()
    capture_patterns: tuple[str, ...] = ()
    #: The line of each setting (`require`, `compilers.gcc`), for errors that the plan finds.
    lines: Mapping[str, int] = {}

    def lacking(self, features: Features) -> list[Host]:
        """The hosts that cannot run all of these features."""
        return [host for host in self.hosts if not features <= host.features]

    def set_aside_sentence(self) -> str:
        """What every report says of the hosts of other architectures; '' if there are none."""
        if not self.set_aside:
            return ""
        total = sum(host.count for host in self.set_aside)
        kinds = shortened_list(sorted({host.architecture for host in self.set_aside}))
        names = shortened_list((shortened(host.name, 30) for host in self.set_aside), 3)
        return f"Set aside {counted(total, 'machine')} of another architecture ({kinds}): {names}."

    def set_aside_document(self) -> list[dict[str, object]]:
        """The `set_aside` key of every JSON report."""
        return [
            {"host": name, "architecture": architecture, "count": count}
            for name, architecture, count in self.set_aside
        ]
