"""The functions that a Python extension module offers through its tables."""

from __future__ import annotations

from collections.abc import Iterator

from archflags.audit.code.graph import CallGraph

#: Offsets in CPython's PyModuleDef and PyTypeObject, and the sizes of the rows of their tables.
_M_NAME, _M_METHODS, _M_SLOTS, _TP_NAME, _TP_METHODS = 40, 64, 72, 24, 232
_METHOD_SIZE, _SLOT_SIZE = 32, 16


def _column(graph: CallGraph, owner: int, step: int) -> Iterator[int]:
    """The function in the second word of each row of the table that `owner` points to."""
    row = graph.image.pointer_at(owner)
    while row and (pointer := graph.image.pointer_at(row + 8)) in graph.functions.entries:
        yield graph.functions.entries[pointer]
        row += step


def python_methods(graph: CallGraph) -> list[int]:
    """Only definitions that the entry itself uses count. numpy has more, one for each CPU."""
    initialisers = graph.numbers(graph.image.modules).tolist()
    methods: list[int] = []
    for function in initialisers:
        for definition in graph.variables_used_by(function):
            if graph.image.pointer_at(definition + _TP_NAME):
                methods += _column(graph, definition + _TP_METHODS, _METHOD_SIZE)
            elif graph.image.pointer_at(definition + _M_NAME):
                methods += _column(graph, definition + _M_METHODS, _METHOD_SIZE)
                initialisers += set(_column(graph, definition + _M_SLOTS, _SLOT_SIZE)) - set(
                    initialisers
                )
    return [*initialisers, *methods]
