"""The types that dispatched code shares with other code, which is built for the baseline."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import PurePosixPath

from archflags.dispatch import refusals
from archflags.dispatch.compiling import Compiles
from archflags.dispatch.declarations import Declarations
from archflags.dispatch.sources import Text
from archflags.dispatch.variant import Variant, is_call
from archflags.isa.levels import Target
from archflags.plan.libraries import libraries, vector_bytes
from archflags.text import shortened, shortened_list
from archflags.tiers.layouts import types
from archflags.tiers.layouts.compare import (
    Comparison,
    compare_layouts,
    layout_error,
    outgrown_width,
)
from archflags.tiers.layouts.dwarf import DebugInfo
from archflags.toolchain.binutils import demangled

_WAY_OUT = (
    "What only its own source uses can be static. If no code outside the dispatched sources ever "
    "looks inside a type, name it with --private-type, or PRIVATE_TYPES in CMake."
)
_FUNCTION_BODY = re.compile(r"\)[\w\s]*\{")
# The variables of the compiler and the standard libraries, and the tables of classes.
_NOT_THE_PROJECTS = re.compile(r"_ZT|_ZG|_ZN?St|_[A-Y_]|std(in|out|err)$")


def _shared_names(variant: Variant, inline: set[str], declarations: Declarations) -> set[str]:
    """Inline code and constants are private to each tier."""
    names = {s.name for s in variant.symbols if not s.is_local and not s.is_defined}
    for name, symbol in variant.exports.items():
        is_variable = not symbol.section or not symbol.section.is_constant
        if name not in inline or is_variable or declarations.is_instantiated(name):
            names.add(name)
    return names


def _check_signatures(target: Target, before: set[str], after: set[str]) -> None:
    """A C++ function's symbol changes with its parameters' types, and then no caller finds it."""

    def by_name(symbols: set[str]) -> dict[str, str]:
        written = demangled(sorted(name for name in symbols if name.startswith("_Z")))
        # Overloads for each width of vector are meant to come and go.
        return {text.partition("(")[0]: text for text in written if "__vector(" not in text}

    old, new = by_name(before - after), by_name(after - before)
    if changed := sorted(old.keys() & new.keys()):
        raise refusals.changed_signature(old[changed[0]], new[changed[0]], target.name)


def _undescribed_variables(variant: Variant, info: DebugInfo) -> list[str]:
    """Clang describes no variable that a source only declares, and GCC no unused class's."""
    used = {
        relocation.symbol.name
        for section in variant.program()
        for relocation in section.relocations
        if not relocation.symbol.is_defined and not is_call(section, relocation)
    }
    own = (name for name in sorted(used) if name and not _NOT_THE_PROJECTS.match(name))
    return [name for name in own if not info.describes(name)]


def _describe_variables(compiles: Compiles, n: int, names: dict[str, str]) -> list[DebugInfo]:
    """For each tier, source `n` again, with a variable `archflags_NAME` to describe each by."""
    source = compiles.request.sources[n]
    addition = compiles.scratch_file(source.suffix)
    addition.write_text(
        "".join(
            f'void (*archflags_{k})(__typeof__({name}) *) __asm__("archflags_{symbol}");\n'
            for k, (symbol, name) in enumerate(names.items())
        )
    )

    def described(target: Target) -> DebugInfo | None:
        output = compiles.scratch_file(".o")
        flags = *compiles.request.flags.common, "-w", "-fno-lto", "-fno-access-control"
        arguments = *flags, "-O0", "-include", str(source.absolute()), "-c"
        succeeded, _ = compiles.run(target, *arguments, "-o", output, addition, describe=True)
        return DebugInfo(output) if succeeded else None

    found = compiles.in_parallel(partial(described, target) for target in compiles.targets)
    return [info for info in found if info] if all(found) else []


def _changed_headers(compiles: Compiles, target: Target) -> Text:
    """The baseline's text of each header that the tier reads differently."""
    before, after = compiles.texts[compiles.targets[-1]], compiles.texts[target]
    return {
        file: text
        for source, old, new in zip(compiles.request.sources, before, after, strict=True)
        for file, text in old.items()
        if new.get(file, text) != text and new[file].split() != text.split()
        if PurePosixPath(file).name != source.name
    }


def _with_other_code(comparison: Comparison, changed: Text) -> set[str]:
    """The shared types whose own header, or another of their library, changes with the tier."""
    headers = {PurePosixPath(f).name for f, text in changed.items() if _FUNCTION_BODY.search(text)}
    namespaces = set(re.findall(r"\bnamespace\s+(\w+)", " ".join(changed.values())))
    return {
        shortened(types.title(struct).partition("<")[0], 80)
        for struct in comparison.alike
        if struct.name and struct.namespace not in libraries()
        if struct.namespace in namespaces or struct.file in headers
        if types.members(struct) and not struct.is_in_source
    }


class Boundary:
    def __init__(
        self, compiles: Compiles, variants: Sequence[Variant], say: Callable[[str], None]
    ) -> None:
        self._compiles, self._variants, self._say = compiles, variants, say
        self._infos = [DebugInfo(variant.path) for variant in variants]
        self._narrow = vector_bytes(compiles.targets[-1])

    def _compare(
        self, target: Target, before: DebugInfo, after: DebugInfo, names: Iterable[str]
    ) -> Comparison:
        widest = outgrown_width(self._compiles.targets[-1], target)
        private = self._compiles.request.private_types
        comparison = compare_layouts(before, after, names, widest=widest, private=private)
        if comparison.differences:
            named = [
                own._replace(symbol=own.symbol.removeprefix("archflags_"))
                for own in comparison.differences
            ]
            raise layout_error(named, target.name, _WAY_OUT)
        return comparison

    def wide_functions(self) -> set[str]:
        """The symbols whose signature the baseline would read differently from the best tier."""
        if not self._compiles.described or vector_bytes(self._compiles.targets[0]) == self._narrow:
            return set()
        best = self._infos[0]
        if best.text.find(b"DW_AT_GNU_vector") < 0:
            return set()
        entries = ((s.name, best.function(s.name)) for s in self._variants[0].symbols if s.name)
        return {
            name for name, entry in entries if entry and types.widest_argument(entry) > self._narrow
        }

    def check(self, inline: set[str], declarations: Declarations) -> None:
        compiles = self._compiles
        if not compiles.described:
            return
        compiles.in_parallel(info.load for info in self._infos)
        shared = [_shared_names(variant, inline, declarations) for variant in self._variants]
        exported = [own & v.exports.keys() for own, v in zip(shared, self._variants, strict=True)]
        suspects: set[str] = set()
        for n, target in reversed(list(enumerate(compiles.targets[:-1]))):
            _check_signatures(target, exported[-1], exported[n])
            comparison = self._compare(target, self._infos[-1], self._infos[n], shared[n])
            suspects |= _with_other_code(comparison, _changed_headers(compiles, target))
        self._check_declared_variables()
        if suspects:
            self._say(
                f"the layout of {shortened_list(sorted(suspects))} is the same in every tier, but "
                "inline code of its header or library is not. If that allocates, aligns or pads "
                "by vector width, keep such objects on one side, and pass pointers and lengths"
            )

    def _check_declared_variables(self) -> None:
        compiles = self._compiles
        symbols = _undescribed_variables(self._variants[0], self._infos[0])
        names = dict(zip(symbols, demangled(symbols), strict=True))
        for n in sorted(compiles.described):
            text = " ".join(compiles.texts[compiles.targets[-1]][n].values())
            # What is followed by a bracket is a function whose address is taken.
            own = {
                symbol: name
                for symbol, name in names.items()
                if re.fullmatch(r"[\w:]+", name)
                and re.search(rf"\b{name.rpartition(':')[2]}\b(?!\s*\()", text)
            }
            if not own:
                continue
            infos = _describe_variables(compiles, n, own)
            if not infos:
                self._say(f"the types of {shortened_list(own.values())} could not be compared")
            for target, info in zip(compiles.targets, infos[:-1], strict=False):
                self._compare(target, infos[-1], info, [f"archflags_{symbol}" for symbol in own])
