"""The compiler launcher: templates/launcher/, with the tables of one fleet at its head."""

from __future__ import annotations

import zlib
from collections.abc import Iterable
from shlex import quote

from archflags.emit.patterns import matcher
from archflags.emit.render import fill
from archflags.emit.steps import target_arms, tuning_arms
from archflags.emit.verdicts import most_telling_first, verdicts
from archflags.isa.features import FEATURES, Features, in_table_order
from archflags.isa.levels import Target
from archflags.plan.model import Plan
from archflags.plan.tier_flags import WAIVING_FLAGS, same_answer_flags
from archflags.text import grouped, shortened, some

#: Compilers' names, without a target before them or a version after.
COMPILER_STEMS = (
    *("cc", "c++", "c89", "c99", "gcc", "g++", "clang", "clang++", "f77", "f95", "gfortran"),
    *("flang", "icx", "icpx", "ifx", "icc", "icpc", "ifort", "nvc", "nvc++", "nvfortran", "nvcc"),
    *("mpicc", "mpicxx", "mpic++", "mpif77", "mpif90", "mpifort"),
)


def _arm(patterns: Iterable[str], action: str) -> str:
    """One arm of a `case`, in lines of a readable length."""
    lines = [""]
    for pattern in patterns:
        if len(lines[-1]) > 72:
            lines.append("")
        lines[-1] += f"{pattern}|"
    return "    " + "\\\n    ".join(lines).removesuffix("|") + f") {action} ;;"


def _flag_arms(lacks: dict[str, str]) -> str:
    def action(flag: str) -> str:
        return "lacks=${1#-m}" if flag == f"-m{lacks[flag]}" else f"lacks={lacks[flag]}"

    return "\n".join(_arm(flags, action) for action, flags in grouped(lacks, action).items())


def _host_arms(plan: Plan, missing: Features) -> str:
    kinds = grouped(plan.fleet.hosts, lambda host: host.features)
    by_kinds = grouped(
        in_table_order(missing), lambda name: tuple(kind for kind in kinds if name not in kind)
    )
    arms = []
    for lacking, features in by_kinds.items():
        names = sorted(host.name for kind in lacking for host in kinds[kind])
        listed = some(shortened(name, 60) for name in names)
        verb = "lacks" if len(names) == 1 else "lack"
        arms.append(_arm(features, f"hosts={quote(f'{listed} {verb}')}"))
    return "\n".join(arms)


def launcher_id(launcher: str) -> str:
    """What changes whenever the launcher would build anything differently."""
    return launcher.partition("\nid=")[2].partition("\n")[0]


def generate_launcher(plan: Plan, tier: Target | None = None) -> str:
    """A POSIX sh script that runs a compiler command held to the baseline, or to a tier."""
    target, fleet = tier or plan.baseline, plan.fleet
    allowed = target.features | plan.common
    missing = frozenset(FEATURES) - allowed
    rules = {
        "target": quote(target.name),
        "tier": "yes" if tier else "",
        "missing": "".join(
            f" {name}:{FEATURES[name].macro}" for name in most_telling_first(missing)
        ),
        "present": " ".join(FEATURES[name].macro for name in in_table_order(allowed)),
        "steps": target_arms(target),
        "flags": _flag_arms(verdicts(allowed)),
        "keep": matcher(fleet.keep),
        "drop": matcher(fleet.drop),
        "has_keep": "yes" if fleet.keep else "",
        "stems": "|".join((*COMPILER_STEMS, "gcc[0-9]*", "g++[0-9]*")),
    }
    if tier:
        rules["tuning"] = tuning_arms(tier)
        rules["same_answers"] = " ".join(same_answer_flags(tier))
        rules["waivers"] = "|".join(WAIVING_FLAGS)
    parts = ["fleet", "compiler", "arguments", "sources", "seal", *["tier"] * bool(tier), "main"]
    templates = [f"launcher/{part}.sh" for part in parts]
    name = shortened(fleet.path.name, 100)
    names = {"fleet_comment": name, "fleet": quote(name), "hosts": _host_arms(plan, missing)}
    # Names only show in messages, so a new host of a known kind rebuilds nothing.
    nameless = fill(*templates, id="", **dict.fromkeys(names, ""), **rules)
    return fill(*templates, id=f"{zlib.crc32(nameless.encode()):08x}", **names, **rules)
