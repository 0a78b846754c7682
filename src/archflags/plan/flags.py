"""The flags that make each version of each compiler build for a target."""

from __future__ import annotations

from typing import NamedTuple

from archflags.catalog.compilers import (
    FAMILIES,
    GENERIC_SINCE,
    LEVEL_NAMES_SINCE,
    LLVM_INSIDE,
    Compiler,
)
from archflags.errors import ArchflagsError
from archflags.isa.features import ALWAYS, FEATURES, Features, in_table_order
from archflags.isa.levels import LEVELS, V1, V2, V3, V4, Level, Target
from archflags.text import Version, parse_version, shortened_list, show_version

# Until GCC 11, generic tuning splits unaligned 256-bit moves for the sake of Sandy Bridge.
_OLD_GCC_AVX2 = ["-mno-avx256-split-unaligned-load", "-mno-avx256-split-unaligned-store"]

# From this version on, NVHPC may emit AVX whatever -tp says.
_NVHPC_NEEDS_AVX = (21, 11)


class Step(NamedTuple):
    """The flags for a compiler from version `since`, and before `until` if that is set."""

    since: Version
    flags: list[str]
    #: The flags ask for the level by one name, and don't list its features.
    by_name: bool = False
    until: Version | None = None

    def covers(self, version: Version) -> bool:
        padded = (*version, 0, 0)
        return padded >= self.since and (self.until is None or padded < self.until)


def _first_versions(features: Features, lineage: str) -> dict[str, Version]:
    """When GCC or Clang gained each flag that it has to be given for these features."""
    rows = [FEATURES[name] for name in in_table_order(features - ALWAYS)]
    firsts = {row.name: row.gcc if lineage == "gcc" else row.clang for row in rows}
    return {name: parse_version(first) for name, first in firsts.items() if first}


def _march(level: Level, features: Features, lineage: str) -> list[str]:
    added = _first_versions(features - LEVELS[level], lineage)
    return [f"-march={level}", "-mtune=generic", *(FEATURES[name].flag for name in added)]


def portable_flags(target: Target) -> list[str]:
    """Flags without the level's name, which any GCC or Clang that knows the features takes."""
    # GCC has every flag that Clang has.
    return _march(V1, target.features, "clang")


def _gnu_steps(target: Target, lineage: str) -> list[Step]:
    oldest = max([GENERIC_SINCE[lineage], *_first_versions(target.features, lineage).values()])
    names_since = oldest if target.level == V1 else max(oldest, LEVEL_NAMES_SINCE[lineage])
    steps = [Step(names_since, _march(target.level, target.features, lineage), by_name=True)]
    if oldest < names_since:
        tuning = _OLD_GCC_AVX2 if lineage == "gcc" and "avx2" in target.features else []
        steps.append(Step(oldest, _march(V1, target.features, lineage) + tuning))
    return steps


def _clang_relative_steps(target: Target, family: str) -> list[Step]:
    steps: dict[Version, Step] = {}
    for step in _gnu_steps(target, "clang"):
        able = [own for own, llvm in LLVM_INSIDE[family] if llvm >= step.since[0]]
        if able:
            steps.setdefault(able[0], step._replace(since=able[0]))
    return list(steps.values())


def _nvhpc_steps(target: Target) -> list[Step]:
    if "avx" not in target.features:
        return [Step((20, 5), ["-tp=px"], until=_NVHPC_NEEDS_AVX)]
    if target.level < V3:
        return [Step((20, 5), ["-tp=px"])]
    listed = in_table_order(LEVELS[target.level] - ALWAYS - {"cx16", "sahf", "movbe"})
    return [
        Step((24, 1), [f"-tp={target.level}"], by_name=True),
        Step(_NVHPC_NEEDS_AVX, ["-tp=px", *(FEATURES[name].flag for name in listed)]),
    ]


def _msvc_steps(target: Target) -> list[Step]:
    """MSVC takes any intrinsic without a flag, so extras need none. Versions are cl's own."""
    if target.level == V4:
        return [Step((19, 11), ["/arch:AVX512"], by_name=True)]
    if target.level == V3:
        return [Step((19,), ["/arch:AVX2"], by_name=True)]
    if "avx" in target.features:
        return [Step((19,), ["/arch:AVX"], by_name=True)]
    default = Step((19,), ["/arch:SSE2"], by_name=target.level == V1)
    if target.level == V2:
        return [Step((19, 40), ["/arch:SSE4.2"], by_name=True), default]
    return [default]


def flag_steps(target: Target, family: str) -> list[Step]:
    """Newest first. A version that no step covers cannot build the target."""
    if family == "msvc":
        return _msvc_steps(target)
    if family == "nvhpc":
        return _nvhpc_steps(target)
    if family in LLVM_INSIDE:
        return _clang_relative_steps(target, family)
    return _gnu_steps(target, family)


def _unable(target: Target, compiler: Compiler, steps: list[Step]) -> ArchflagsError:
    if not steps:
        return ArchflagsError(
            f"no known version of {FAMILIES[compiler.family]} can build {target.name}",
            "Use GCC or Clang, or `baseline: level`.",
        )
    title, oldest = FAMILIES[compiler.family], steps[-1]
    if oldest.until and compiler.version >= oldest.until:
        return ArchflagsError(
            f"{compiler} cannot build {target.name}: since {show_version(oldest.until)} "
            "its code needs AVX",
            "Use GCC or Clang, or add `require: [avx]` if every host has AVX.",
        )
    too_new = [
        name
        for name in in_table_order(target.extras)
        if not _covering(Target.covering(frozenset({name})), compiler)
    ]
    way_out = f"Use {title} {show_version(oldest.since)} or later"
    if compiler.family == "msvc":
        way_out += ", by the version that cl prints"
    elif too_new and _covering(Target(target.level), compiler):
        names = shortened_list(too_new)
        way_out += f", or keep {names} out of the baseline (`baseline: level`, `without`)"
    return ArchflagsError(f"{compiler} is too old to build {target.name}", f"{way_out}.")


def _covering(target: Target, compiler: Compiler) -> Step | None:
    steps = flag_steps(target, compiler.family)
    return next((step for step in steps if step.covers(compiler.version)), None)


def step_for(target: Target, compiler: Compiler) -> Step:
    step = _covering(target, compiler)
    if step is None:
        raise _unable(target, compiler, flag_steps(target, compiler.family))
    return step


def flags_for(target: Target, compiler: Compiler) -> list[str]:
    return step_for(target, compiler).flags
