"""The recipes of recipes.txt: sets of flags that change a tier's speed and not its results."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from archflags.catalog.compilers import Compiler
from archflags.files import read_table
from archflags.isa.features import Features
from archflags.isa.levels import Target
from archflags.plan.flags import Step
from archflags.text import Version, parse_version

#: The families that `archflags tune` has recipes for. icx has only defaults.
TUNABLE = ("gcc", "clang")

Names = tuple[str, ...]


class Recipe(NamedTuple):
    """One row: a recipe as one range of a compiler's versions takes it."""

    name: str
    #: Recipes for the same setting replace each other.
    setting: str
    family: str
    since: Version
    needs: Features
    flags: tuple[str, ...]
    is_default: bool
    #: It describes a kind of CPU, so it is tried only for the tier that this machine picks.
    is_local: bool
    #: Recipes that it is tried together with.
    partners: Names
    #: A pattern for code that could notice the recipe, or ''.
    unless: str


def _recipe(name: str, setting: str, compiler: str, use: str, flags: str) -> Recipe:
    family, since = compiler.split()
    words = [word.partition(":") for word in use.split()]

    def given(key: str) -> Names:
        return tuple(value for word, _, value in words if word == key)

    return Recipe(
        name,
        setting,
        family,
        parse_version(since),
        needs=frozenset(given("needs")),
        flags=tuple(flags.split()),
        is_default=bool(given("default")),
        is_local=bool(given("local")),
        partners=given("with"),
        unless="".join(given("unless")),
    )


@cache
def all_recipes() -> list[Recipe]:
    return [_recipe(*row) for row in read_table(__file__, "recipes.txt")]


def _rows(target: Target, family: str) -> list[Recipe]:
    own = (recipe for recipe in all_recipes() if recipe.family == family)
    return [recipe for recipe in own if recipe.needs <= target.features]


def recipes_for(target: Target, compiler: Compiler) -> dict[str, Recipe]:
    """What this compiler can be given for this tier, by name, in the table's order."""
    found: dict[str, Recipe] = {}
    for recipe in _rows(target, compiler.family):
        if compiler.version >= recipe.since:
            found.setdefault(recipe.name, recipe)
    return found


def combined(recipes: Iterable[Recipe]) -> list[Recipe]:
    """The last recipe for each setting."""
    return list({recipe.setting: recipe for recipe in recipes}.values())


def speed_flags(target: Target, compiler: Compiler, names: Names = ()) -> list[str]:
    """The flags of the defaults, and of the named recipes in place of those that they replace."""
    known = recipes_for(target, compiler)
    defaults = [recipe for recipe in known.values() if recipe.is_default]
    chosen = combined([*defaults, *(known[name] for name in names if name in known)])
    return [flag for recipe in chosen for flag in recipe.flags]


def speed_steps(target: Target, family: str, names: Names = ()) -> list[Step]:
    """The same by version, newest first. A version that no step covers gets no flags."""
    steps: list[Step] = []
    for since in sorted({recipe.since for recipe in _rows(target, family)}):
        flags = speed_flags(target, Compiler(family, since), names)
        if not steps or flags != steps[-1].flags:
            steps.append(Step(since, flags))
    return steps[::-1]
