"""The tuning file: which recipes each tier and source gets.

The file holds names alone, never a flag or a path to a program. So it can neither enable a
feature nor run a command.
"""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from archflags.catalog.compilers import FAMILIES, Compiler, family_named, version_named
from archflags.errors import ArchflagsError, did_you_mean
from archflags.files import MIB, read_bytes
from archflags.fleet.document import Node, parse
from archflags.fleet.fields import as_items, as_mapping, as_text, read, read_words
from archflags.isa.levels import Target
from archflags.plan.recipes import TUNABLE, Names, all_recipes, recipes_for
from archflags.text import show_version

MARK = "# Made by `archflags tune`"
MOST_SOURCES = 1000

#: The families that can stand in for each other, and their programs for C and for C++.
DRIVERS = {"gcc": ("gcc", "g++"), "clang": ("clang", "clang++")}

_CHOICE_KEYS = ("recipes", "use")
_TIER_KEYS = ("tier", "compiler", "cpu", "gain", *_CHOICE_KEYS, "sources")


class Choice(NamedTuple):
    """How a source is compiled. The empty choice is the tier's default."""

    recipes: Names = ()
    #: The compiler that takes the place of the project's. The recipes are then for this one.
    use: Compiler | None = None

    def __str__(self) -> str:
        return " + ".join([*([str(self.use)] if self.use else []), *self.recipes]) or "defaults"


class Tuning(NamedTuple):
    """One tier, as one compiler builds it."""

    tier: Target
    compiler: Compiler
    #: For every source that is not listed.
    rest: Choice = Choice()
    #: By the source's path.
    sources: Mapping[str, Choice] = {}
    #: Where it was measured, and the speed-up there.
    cpu: str = ""
    gain: str = ""

    @property
    def choices(self) -> list[Choice]:
        """The distinct ones that differ from the default."""
        every = dict.fromkeys([*self.sources.values(), self.rest])
        return [choice for choice in every if choice != Choice()]


def _compiler(text: str, families: Iterable[str]) -> Compiler:
    named = re.fullmatch(r"([A-Za-z+]+)[\s@-]*([0-9.]+)", text)
    if not named or family_named(named[1]) not in families:
        raise ArchflagsError(
            f"{text[:60]!r} is not a compiler and its version",
            f"Write {' or '.join(families)}, then the version: gcc 12.2. Never a path or a flag.",
        )
    return Compiler(family_named(named[1]), version_named(named[2]))


def _recipe_name(word: str, tier: Target, compiler: Compiler) -> str:
    known = {name.casefold(): name for name in recipes_for(tier, compiler)}
    if word.casefold() in known:
        return known[word.casefold()]
    exists = any(recipe.name.casefold() == word.casefold() for recipe in all_recipes())
    cause = f"is not for {compiler} at {tier.name}" if exists else "is not the name of a recipe"
    raise ArchflagsError(
        f"{word[:60]!r} {cause}",
        f"{did_you_mean(word, known.values())}The recipes are {', '.join(known.values())}.",
    )


def _choice(keys: Mapping[str, Node], tier: Target, own: Compiler) -> Choice:
    use = read(keys["use"], "use", lambda text: _compiler(text, DRIVERS)) if "use" in keys else None
    names = read_words(keys.get("recipes"), "recipes", lambda w: _recipe_name(w, tier, use or own))
    return Choice(tuple(dict.fromkeys(names)), use)


def _required(keys: Mapping[str, Node], key: str, entry: Node) -> Node:
    if key not in keys:
        raise ArchflagsError(f"this entry has no `{key}`", "Add it.", line=entry.line)
    return keys[key]


def _source_path(text: str) -> str:
    if not text.isprintable():
        raise ArchflagsError("a source's path must be one line of text", "Retype it.")
    return posixpath.normpath(text)


def _sources(node: Node | None, tier: Target, compiler: Compiler) -> dict[str, Choice]:
    sources: dict[str, Choice] = {}
    for entry in as_items(node):
        keys = as_mapping(entry, "a source", ("source", *_CHOICE_KEYS))
        path = read(_required(keys, "source", entry), "source", _source_path)
        if path in sources:
            raise ArchflagsError(f"{path} is listed twice", "Remove one.", line=entry.line)
        sources[path] = _choice(keys, tier, compiler)
        if len(sources) > MOST_SOURCES:
            cause = f"a tier lists over {MOST_SOURCES:,} sources"
            raise ArchflagsError(cause, "List only the hot ones.", line=entry.line)
    return sources


def _tunings(document: Node) -> list[Tuning]:
    found: dict[tuple[Target, str], Tuning] = {}
    for entry in as_items(as_mapping(document, "a tuning file", ("tiers",)).get("tiers")):
        keys = as_mapping(entry, "a tier", _TIER_KEYS)
        tier = read(_required(keys, "tier", entry), "tier", Target.parse)
        named = _required(keys, "compiler", entry)
        compiler = read(named, "compiler", lambda text: _compiler(text, TUNABLE))
        if (tier, compiler.family) in found:
            cause = f"{tier.name} is listed twice for {FAMILIES[compiler.family]}"
            raise ArchflagsError(cause, "Remove one.", line=entry.line)
        cpu, gain = (as_text(keys[key], key) if key in keys else "" for key in ("cpu", "gain"))
        sources = _sources(keys.get("sources"), tier, compiler)
        rest = _choice(keys, tier, compiler)
        found[tier, compiler.family] = Tuning(tier, compiler, rest, sources, cpu, gain)
    return list(found.values())


def read_tunings(path: Path) -> list[Tuning]:
    try:
        return _tunings(parse(read_bytes(path, 4 * MIB)))
    except ArchflagsError as error:
        raise error.at(path) from None


def _scalar(text: str) -> str:
    is_plain = re.fullmatch(r"\w[\w./+()@ -]*(?<! )", text) and text.lower() != "null"
    return text if is_plain else json.dumps(text, ensure_ascii=False)


def _compiler_text(compiler: Compiler) -> str:
    return f"{compiler.family} {show_version(compiler.version)}"


def _choice_lines(choice: Choice, tuning: Tuning, indent: str) -> Iterator[str]:
    if choice.use:
        yield f"{indent}use: {_compiler_text(choice.use)}"
    if choice.recipes:
        known = recipes_for(tuning.tier, choice.use or tuning.compiler)
        flags = " ".join(flag for name in choice.recipes for flag in known[name].flags)
        yield f"{indent}recipes: [{', '.join(choice.recipes)}]" + (f"  # {flags}" if flags else "")


def tuning_text(tunings: Iterable[Tuning]) -> str:
    lines = [
        f"{MARK}; run it again when the hot code changes.",
        "# Name this file in the fleet file: `dispatch: {tuning: FILE}`. An entry holds for one",
        "# tier, where the project builds with `compiler`. `gain` was measured on `cpu`.",
        "tiers:",
    ]
    for tuning in tunings:
        lines += [
            f"  - tier: {tuning.tier.name}",
            f"    compiler: {_compiler_text(tuning.compiler)}",
        ]
        noted = {"cpu": tuning.cpu, "gain": tuning.gain}
        lines += [f"    {key}: {_scalar(text)}" for key, text in noted.items() if text]
        if not tuning.choices:
            lines.append("    # No recipe beat the defaults.")
        lines += _choice_lines(tuning.rest, tuning, "    ")
        if tuning.sources:
            lines.append("    sources:")
        for path, choice in sorted(tuning.sources.items()):
            lines += [f"      - source: {_scalar(path)}", *_choice_lines(choice, tuning, " " * 8)]
    return "\n".join([*lines, ""])
