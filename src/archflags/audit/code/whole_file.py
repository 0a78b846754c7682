"""A whole file built for a newer CPU, told by how its instructions are spread.

Guarded kernels lie together, in the few source files that were built for them. A compiler flag
for the whole project leaves its mark everywhere, also in code that only pointers lead to.
"""

from __future__ import annotations

from itertools import pairwise

from iced_x86 import RegisterExt

from archflags.audit.code.graph import CallGraph
from archflags.audit.code.heuristics import isa_words, threshold
from archflags.binary.arrays import Array, places_in
from archflags.isa.features import Features

_PARTS, _MARKED_PARTS = threshold("parts"), threshold("marked-parts")
_MARKED_PARTS_IF_SMALL = threshold("marked-parts-if-small")
_VEX_SHARE = threshold("vex-percent") / 100
_VEX = frozenset({"avx", "avx2", "avx512f"})
_LEVEL_2 = frozenset({"sse4.1", "sse4.2", "popcnt"})
_ORDINARY_EVEX = frozenset({"avx512vl"})


def _everywhere(
    graph: CallGraph, aware: Array, features: Features, unless: Features = frozenset()
) -> int | None:
    """A function that needs one of the features, if nearly every part of the file has one."""
    functions = graph.functions
    suspects = functions.suspects(features)
    edges = suspects.searchsorted([part * len(functions) // _PARTS for part in range(_PARTS + 1)])
    parts = [suspects[low:high].tolist() for low, high in pairwise(edges)]

    def counts(function: int) -> bool:
        if not functions.uses(function, features) or not unless.isdisjoint(
            functions.needs(function)
        ):
            return False
        # `target_clones` puts a function's variants side by side, all over the file.
        return not (functions.is_small and aware[[function, *graph.users.of(function)]].any())

    marked: list[int] = []
    spare = _PARTS - (_MARKED_PARTS_IF_SMALL if functions.is_small and unless else _MARKED_PARTS)
    for part in sorted(parts, key=len):
        function = next(filter(counts, part), None)
        if function is not None:
            marked.append(function)
        elif (spare := spare - 1) < 0:
            return None
    return marked[-1]


def _mostly_vex(graph: CallGraph) -> bool:
    functions = graph.functions
    plain = [
        function for function in functions.sample if _VEX.isdisjoint(functions.needs(function))
    ]
    spare = (len(functions.sample) - len(plain)) * (1 - _VEX_SHARE) / _VEX_SHARE
    for function in plain if spare else ():
        spare -= any(RegisterExt.is_xmm(found.op0_register) for found in functions.decode(function))
        if spare < 0:
            return False
    return bool(spare)


def built_throughout(graph: CallGraph, aware: Array, missing: Features) -> int | None:
    """A function that shows that all of the file was built for more than the CPU has."""
    if _mostly_vex(graph):
        ordinary = missing & (_VEX | _ORDINARY_EVEX | {"bmi", "bmi2", "fma"})
        return _everywhere(graph, aware, ordinary) if ordinary else None
    return (
        _everywhere(graph, aware, missing & _LEVEL_2, unless=_VEX) if missing & _LEVEL_2 else None
    )


def misnamed(graph: CallGraph, cpu: Features, missing: Features) -> int | None:
    """A kernel such as `dot_sse4` that a pointer leads to, and that a flag filled with AVX."""
    functions, wide = graph.functions, missing & (_VEX | _ORDINARY_EVEX)
    # Libraries of many kernels reuse their lesser ones within the greater.
    if not (wide and functions.is_small and "sse4.2" in cpu):
        return None
    suspects = functions.suspects(wide)
    for function in suspects[places_in(graph.pointed_to, suspects) >= 0].tolist():
        words = isa_words(graph.image.place(int(functions.starts[function])).function or "")
        if (
            words
            and all("sse" in word or word in cpu for word in words)
            and functions.uses(function, wide)
        ):
            return int(function)
    return None


def without_any_fallback(graph: CallGraph, aware: Array, missing: Features) -> int | None:
    """One of the functions that pointers lead to, if the CPU can run none of them."""
    functions = graph.functions
    housekeeping = set(graph.numbers([*graph.image.startup, *graph.image.shutdown]).tolist())
    # A function that knows the CPU only makes the choice.
    choices = [
        function
        for function in graph.pointed_to.tolist()
        if function not in housekeeping and not aware[function]
    ]
    if len(choices) < 2 or any(missing.isdisjoint(functions.needs(one)) for one in choices):
        return None
    return int(choices[0])
