"""Which compilers and recipes a run tries."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from archflags.catalog.compilers import Compiler
from archflags.errors import ArchflagsError
from archflags.isa.levels import Target
from archflags.plan.flags import flags_for
from archflags.plan.recipes import Recipe, all_recipes, combined, recipes_for
from archflags.plan.tuning import DRIVERS, Choice
from archflags.toolchain.identify import compiler_command, identify
from archflags.toolchain.suffixes import is_code

_BUILD_SCRIPT = re.compile(
    r".*\.(mk|cmake)|(gnu)?makefile.*|cmakelists\.txt|meson\.build|setup\.py", re.IGNORECASE
)


class Candidates(NamedTuple):
    """The recipes to try with one compiler."""

    #: None is the project's own.
    use: Compiler | None
    recipes: Mapping[str, Recipe]

    def offers(self, choice: Choice) -> bool:
        return choice.use == self.use and set(choice.recipes) <= self.recipes.keys()

    def added(self, choice: Choice, name: str) -> Choice:
        names = [*choice.recipes, *self.recipes[name].partners, name]
        kept = combined(self.recipes[each] for each in names if each in self.recipes)
        return Choice(tuple(recipe.name for recipe in kept), self.use)


def other_compiler(spelled: str) -> Compiler:
    """A tuning file names no program, so builds must find this compiler as tier.sh looks for it."""
    family, version = identify(compiler_command(spelled))
    compiler = Compiler(family, version[:2])
    if family not in DRIVERS:
        raise ArchflagsError(f"--compiler takes GCC or Clang, and {spelled} is {compiler}")
    names = [f"{DRIVERS[family][0]}-{version[0]}", DRIVERS[family][0]]
    found = (identify([name]) for name in names if shutil.which(name))
    if not any((each.family, each.version[0]) == (family, version[0]) for each in found):
        raise ArchflagsError(
            f"{spelled} is {compiler}, which builds would not find as {' or '.join(names)}",
            "Put its folder on PATH: a tuning file names a compiler and version, never a path.",
        )
    return compiler


def _texts(project: Path, command: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    flags = (value for name, value in os.environ.items() if name.endswith("FLAGS"))
    yield "the build's command", os.fsencode(" ".join([*command, *flags]))
    for path in sorted(project.rglob("*")):
        if (is_code(path.name) or _BUILD_SCRIPT.fullmatch(path.name)) and path.is_file():
            yield str(path.relative_to(project)), path.read_bytes()


def noticed_recipes(project: Path, command: Sequence[str]) -> dict[str, str]:
    """The recipes that the project's code could notice, each with the word and file that say so."""
    patterns = {recipe.name: recipe.unless.encode() for recipe in all_recipes() if recipe.unless}
    noticed: dict[str, str] = {}
    for place, text in _texts(project, command):
        for name in patterns.keys() - noticed.keys():
            if found := re.search(patterns[name], text.lower()):
                noticed[name] = f"{place} mentions {found[0].decode()}"
    return dict(sorted(noticed.items()))


def _can_build(compiler: Compiler, tier: Target) -> bool:
    try:
        flags_for(tier, compiler)
    except ArchflagsError:
        return False
    return True


def candidates_for(
    tier: Target,
    own: Compiler,
    others: Sequence[Compiler],
    *,
    is_local: bool,
    noticed: Mapping[str, str],
) -> list[Candidates]:
    def recipes(compiler: Compiler) -> dict[str, Recipe]:
        return {
            name: recipe
            for name, recipe in recipes_for(tier, compiler).items()
            if not recipe.is_default and name not in noticed and (is_local or not recipe.is_local)
        }

    usable = [each for each in dict.fromkeys(others) if each != own and _can_build(each, tier)]
    return [Candidates(None, recipes(own)), *(Candidates(each, recipes(each)) for each in usable)]
