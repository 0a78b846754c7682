"""The compiler launcher: one fleet's facts, then the rules of templates/launcher/."""

from __future__ import annotations

import posixpath
import re
import shlex
import textwrap
import zlib
from collections.abc import Iterable
from functools import cache

from archflags.catalog.compilers import MACROS, PROGRAMS
from archflags.catalog.models import OFTEN_HIDDEN
from archflags.files import read_table
from archflags.isa.features import ALWAYS, FEATURES, Features, closure, in_table_order
from archflags.isa.levels import LEVELS, V4, Target, level_of
from archflags.launcher import rust
from archflags.launcher.steps import family_arms, flags_word
from archflags.launcher.tier import tier_values
from archflags.plan.flags import flag_steps, portable_flags
from archflags.plan.model import Plan
from archflags.templating import fill
from archflags.text import grouped, shortened, shortened_list

#: Flags that enable features under another name.
ALIASES = {
    "-msse4": ["sse4.2"],
    "-mcrc32": ["sse4.2"],
    "-mabm": ["lzcnt", "popcnt"],
    "-mmwait": ["sse3"],
    "-msse2avx": ["avx"],
    "-msse5": ["avx"],
    "-momit-leaf-frame-pointer": [],
    "-mstackrealign": [],
}

#: What a -march name may enable although a real part of that name lacks or hides it. No compiler
#: emits these unasked.
HARMLESS = OFTEN_HIDDEN | {
    *("hle", "tsxldtrk", "sgx", "shstk", "kl", "widekl", "lwp"),
    *("cldemote", "prefetchi", "rdseed", "avx512vp2intersect", "avx10.1", "amx-tf32"),
}

_WIDTH = 92
_PARTS = ("tables", "compiler", "arguments", "sources", "seal", "links", "rust", "tools", "main")


def _best_known_first(features: Features) -> list[str]:
    """Messages name the first that is missing, and people know a generation by these."""
    order = ["avx512f", "avx2", "avx", "sse4.2", *in_table_order(LEVELS[V4]), *FEATURES]
    return [name for name in dict.fromkeys(order) if name in features]


def _words(words: Iterable[str]) -> str:
    """Lines for a quoted string, with a space on both sides of every word."""
    lines = textwrap.wrap(" ".join(words), _WIDTH - 12, break_on_hyphens=False)
    return "\n".join(f" {line} " for line in lines)


def _arm(patterns: Iterable[str], action: str) -> str:
    """One arm of a `case`, in lines of a readable length."""
    lines = textwrap.wrap(" | ".join(patterns).replace(" |", "|"), _WIDTH, break_on_hyphens=False)
    return "    " + "\\\n    ".join(lines).replace("| ", "|") + f") {action} ;;"


def _target_arms(target: Target) -> str:
    """These set `level` and `extras`. A compiler that does not say what it is gets GCC's flags."""
    extras = {FEATURES[name].flag for name in target.extras} | set(rust.rust_flags(target)[1:])

    def assign(flags: list[str]) -> str:
        level = flags_word(flag for flag in flags if flag not in extras)
        added = [flag for flag in flags if flag in extras]
        return f"level={level}" + (f" extras={flags_word(added)}" if added else "")

    arms = family_arms(lambda family: flag_steps(target, family), assign)
    others = {"rustc": rust.rust_flags(target), "*": portable_flags(target)}
    return "\n".join([*arms, *(_arm([name], assign(flags)) for name, flags in others.items())])


def _host_arms(plan: Plan, missing: Features) -> str:
    """These set `hosts`. The largest group of features needs no names, as it comes last."""
    kinds = grouped(plan.fleet.hosts, lambda host: host.features)
    by_kinds = grouped(
        in_table_order(missing), lambda name: tuple(kind for kind in kinds if name not in kind)
    )
    arms: list[str] = []
    for lacking in sorted(by_kinds, key=lambda lacking: len(by_kinds[lacking])):
        names = sorted(host.name for kind in lacking for host in kinds[kind])
        listed = shortened_list(shortened(name, 60) for name in names)
        sentence = f"{listed} {'lacks' if len(names) == 1 else 'lack'}"
        features = by_kinds[lacking] if len(arms) < len(by_kinds) - 1 else ["*"]
        arms.append(_arm(features, f"hosts={shlex.quote(sentence)}"))
    return "\n".join(arms)


# A class of plain characters is the only text that goes unquoted.
_WILDCARD = r"(\*+|\?|\[[!^]?[A-Za-z0-9_.-]+\])"


def _quoted(pattern: str) -> str:
    pieces = re.split(_WILDCARD, pattern)
    return "".join(
        piece.replace("[^", "[!").replace("**", "*") if index % 2 else piece and shlex.quote(piece)
        for index, piece in enumerate(pieces)
    )


def _alternatives(pattern: str) -> list[str]:
    """Patterns for a path that is relative below the fleet's folder, and absolute elsewhere."""
    path = posixpath.normpath(pattern) + ("/*" if pattern.endswith("/") else "")
    below = re.sub(r"^((\.\.|\*\*)/)+", "", path)
    # `*` crosses folders, so `**/` only adds the case of no folder at all.
    forms = dict.fromkeys([below.replace("/**/", "/"), below])
    # A bare name counts in any folder. Builds of an sdist or of a copy lie elsewhere.
    anywhere = "*/" if below != path or "/" not in path else "/*/"
    # `./` keeps a pattern such as `esac` from being read as a word of sh.
    return [_quoted(f"./{lead}{form}") for form in forms for lead in ("", anywhere)]


def _matcher(patterns: Iterable[str]) -> str:
    """A command that succeeds if one of the patterns matches `$1`."""
    alternatives = [each for pattern in patterns for each in _alternatives(pattern)]
    if not alternatives:
        return "false"
    return f"case ./$1 in {' | '.join(alternatives)}) ;; *) false ;; esac"


@cache
def configure_check_patterns() -> list[str]:
    return [pattern for pattern, _ in read_table(__file__, "configure_checks.txt")]


@cache
def launcher_rules(tier: Target | None = None) -> str:
    """The part of the launcher that is the same for every fleet."""
    needs = {f"-march={level}": features for level, features in LEVELS.items()}
    needs |= {flag: closure(names) for flag, names in ALIASES.items()}
    names = _best_known_first(frozenset(FEATURES))
    flags = {flag: flags_word(_best_known_first(own - ALWAYS)) for flag, own in needs.items()}
    values = {
        "features": _words(f"{name}:{FEATURES[name].macro}" for name in names),
        "harmless": _words(in_table_order(HARMLESS)),
        "families": _words(map(":".join, MACROS)),
        "stems": _arm((*PROGRAMS, "gcc[0-9]*", "g++[0-9]*"), ":"),
        "flags": "\n".join(_arm([flag], f"needs={own}") for flag, own in flags.items()),
        "rust_features": "\n".join(_arm([own], f"flag=-m{f}") for f, own in rust.SPELLINGS.items()),
        "configure_checks": _arm(configure_check_patterns(), ":"),
    }
    parts = list(_PARTS)
    if tier:
        parts.insert(-1, "tier")
        values |= tier_values(tier)
    return fill(*(f"launcher/{part}.sh" for part in parts), **values)


def object_mark(allowed: Features) -> str:
    """The symbol in each object that a launcher compiled with no more than these features."""
    return f"archflags_v{level_of(allowed).number}_{zlib.crc32(str(sorted(allowed)).encode()):08x}"


def launcher_facts(plan: Plan, tier: Target | None = None) -> str:
    """The head of the launcher: what is particular to the fleet's baseline, or to a tier."""
    target, fleet = tier or plan.baseline, plan.fleet
    allowed = target.features | plan.common
    facts = {
        "target": shlex.quote(target.name),
        "tier": "yes" if tier else "",
        "mark": object_mark(allowed),
        "intel_only": "yes" * all(host.identity.vendor == "GenuineIntel" for host in fleet.hosts),
        "allowed": _words(in_table_order(allowed)),
        "steps": _target_arms(target),
        "keep": _matcher(fleet.keep),
        "drop": _matcher(fleet.drop),
        "has_keep": "yes" if fleet.keep else "",
        "tuned": "",
    }
    if tier:
        from archflags.launcher.tuned import tuned_rules

        facts["tuned"] = tuned_rules(fleet, tier)
    # Names only show in messages, so a new host of a known kind rebuilds nothing.
    rules_id = zlib.crc32(f"{facts}{launcher_rules(tier)}".encode())
    return fill(
        "launcher/facts.sh",
        id=f"{rules_id:08x}",
        fleet=shlex.quote(shortened(fleet.path.name, 100)),
        hosts=_host_arms(plan, frozenset(FEATURES) - allowed),
        **facts,
    )


def launcher_id(launcher: str) -> str:
    """What changes whenever the launcher would build anything differently."""
    return launcher.partition("\nid=")[2][:8]


def generate_launcher(plan: Plan, tier: Target | None = None) -> str:
    """A POSIX sh script that runs a compiler command held to the baseline, or to a tier."""
    return f"{launcher_facts(plan, tier)}\n{launcher_rules(tier)}"
