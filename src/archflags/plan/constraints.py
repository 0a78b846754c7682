"""Which versions of each compiler can build the baseline, within the ranges that a fleet names."""

from __future__ import annotations

from typing import NamedTuple

from archflags.catalog.compilers import FAMILIES, Compiler
from archflags.errors import ArchflagsError
from archflags.fleet.model import Fleet
from archflags.isa.levels import Target
from archflags.plan.flags import Step, flag_steps, portable_flags, step_for
from archflags.text import Version, show_version

_GNU_STYLE = ("gcc", "clang", "apple-clang", "icx")
_FAR_FUTURE = (999_999,)


class Constraint(NamedTuple):
    #: A PEP 440 specifier: the fleet's own range, or else every version that can do the job.
    requires: str
    #: The oldest version that can build the baseline.
    oldest: Version
    #: The version from which the level's name works.
    name_since: Version | None
    #: Flags for all of the fleet's range, or else for a current version.
    step: Step


def _versions_to_try(specifier: str, steps: list[Step]) -> list[Version]:
    """A version on each side of every edge of the range and of the steps, if it is in the range."""
    from packaging.specifiers import SpecifierSet
    from packaging.version import Version as Pep440Version

    allowed = SpecifierSet(specifier)
    edges = [Pep440Version(part.version.removesuffix(".*")).release for part in allowed]
    edges += [edge for step in steps for edge in (step.since, step.until) if edge]
    just_above = [(*edge, 0, 0, 1) for edge in edges]
    next_series = [(*edge[:-1], edge[-1] + 1) for edge in edges]
    candidates = sorted({(0,), _FAR_FUTURE, *edges, *just_above, *next_series})
    return [version for version in candidates if show_version(version) in allowed]


def _within(specifier: str, baseline: Target, family: str, steps: list[Step]) -> tuple[str, Step]:
    versions = _versions_to_try(specifier, steps)
    if not versions:
        raise ArchflagsError(f"no version matches {specifier!r}", 'Write a range like ">=9,<14".')
    if versions[0] == (0,) and steps[-1].since in versions:
        # With no lower bound, the range starts where the compiler can do the job.
        versions = versions[versions.index(steps[-1].since) :]
        specifier = f">={show_version(steps[-1].since)},{specifier}"
    # Every version must be able. The oldest one's flags work on the later ones too.
    chosen = [step_for(baseline, Compiler(family, version)) for version in versions]
    return specifier, chosen[0]


def _constraint(fleet: Fleet, baseline: Target, family: str) -> Constraint:
    steps = flag_steps(baseline, family)
    step, oldest = steps[0], steps[-1].since
    requires = f">={show_version(oldest)}" + (f",<{show_version(step.until)}" if step.until else "")
    if family in fleet.compilers:
        try:
            requires, step = _within(fleet.compilers[family], baseline, family, steps)
        except ArchflagsError as error:
            raise error.at(fleet.path, fleet.lines.get(f"compilers.{family}")) from None
    return Constraint(requires, oldest, steps[0].since if steps[0].by_name else None, step)


def constraints(fleet: Fleet, baseline: Target) -> dict[str, Constraint]:
    """By family, but for those of which no known version can build the baseline."""
    able = [family for family in FAMILIES if flag_steps(baseline, family)]
    for family in fleet.compilers.keys() - able:
        raise ArchflagsError(
            f"no known version of {FAMILIES[family]} can build {baseline.name}",
            "Keep the newest features out of the baseline (`baseline: level`, `without`).",
            fleet.path,
            fleet.lines.get(f"compilers.{family}"),
        )
    return {family: _constraint(fleet, baseline, family) for family in able}


def shared_flags(fleet: Fleet, baseline: Target, by_family: dict[str, Constraint]) -> list[str]:
    """One line of flags for every GCC-style compiler that the fleet names."""
    named = [family for family in _GNU_STYLE if family in fleet.compilers]
    if named == ["gcc"]:
        return by_family["gcc"].step.flags
    if all(by_family[family].step.by_name for family in named):
        return by_family["clang"].step.flags
    return portable_flags(baseline)
