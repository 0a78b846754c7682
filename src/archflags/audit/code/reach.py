"""Where a file is entered, and whether a way from there to a missing instruction is a fault."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from archflags.audit.code import heuristics, rules
from archflags.audit.code.checks import Checks
from archflags.audit.code.exposure import Route, Ways, unguarded_routes
from archflags.audit.code.graph import python_methods
from archflags.audit.code.heuristics import is_called_after_check, names_isa
from archflags.audit.code.knowledge import Knowledge, PassedIn
from archflags.audit.code.wording import function_name
from archflags.binary.arrays import Array, distinct, places_in
from archflags.isa.features import Features

SYSTEM = heuristics.features("system-features")
#: Only source that names these features uses them.
_DELIBERATE = heuristics.features("cipher-features") | SYSTEM
_MANY_KERNELS = heuristics.threshold("many-kernels")
#: How many exports are looked at to see how a library names them.
_SAMPLE = 256


class Fault(NamedTuple):
    rule: rules.Rule
    route: Route


class Reach:
    def __init__(self, checks: Checks, startup: list[int]) -> None:
        self._checks, self._graph, self._startup = checks, checks.graph, startup
        self._image, self._functions = checks.graph.image, checks.graph.functions
        self._ways = cache(lambda knowledge: Ways(checks.graph, knowledge))

    @cached_property
    def methods(self) -> Array:
        return np.array(python_methods(self._graph), np.int64)

    @cached_property
    def _interface(self) -> Array:
        """The exports that anyone may call."""
        graph = self._graph
        exports = graph.numbers(self._image.exports)
        # An export that the file itself uses is judged by that use.
        return distinct(exports[~graph.referenced[exports]], self.methods)

    @cached_property
    def _exports_kernels(self) -> bool:
        exports = distinct(self._image.exports)
        names = (
            function_name(self._image, at)
            for at in exports[:: len(exports) // _SAMPLE + 1].tolist()
        )
        return self._checks.may_exist and sum(map(names_isa, names)) >= _MANY_KERNELS

    def routes(
        self, knowledge: Knowledge, missing: Features, passed: PassedIn | None = None
    ) -> Iterator[Route]:
        graph, roots = self._graph, self._interface
        if not knowledge.picks:
            # Whatever calls through a table, it is not the CPU that picks the entry.
            roots = distinct(roots, graph.tabled)
        ways, startup = self._ways(knowledge), graph.numbers(self._startup)
        return unguarded_routes(ways, passed, missing, startup, roots)

    def _doubt(self, route: Route, knowledge: Knowledge, rule: rules.Rule) -> rules.Rule | None:
        """Why a route that no guard bars may still be sound."""
        names = [function_name(self._image, address) for address in route.through]
        if route.through[0] not in self._startup:
            is_kernel = names_isa(names[0]) or is_called_after_check(names[0])
            needed = self._functions.needs(self._functions.entries[route.through[-1]])
            # Code that has made a check of its own leaves none to its callers.
            is_deliberate = _DELIBERATE & needed and rule is not rules.PASSED_CHECK
            if is_kernel or self._exports_kernels or is_deliberate:
                return rules.CALLER_CHECKS
        graph = self._graph
        named = graph.numbers(
            [at for at, name in zip(route.through, names, strict=True) if names_isa(name)]
        )
        if knowledge.guards is None:
            # BLIS lists the kernels for every CPU, and picks among them later.
            named = named[places_in(graph.pointed_to, named) >= 0]
        elif not knowledge.guards or knowledge.aware[graph.numbers(list(route.through))].any():
            return None
        # A function named for its instructions suggests a check that we lost sight of.
        return rules.UNCLEAR_GUARD if len(named) else None

    def fault(
        self,
        knowledge: Knowledge,
        missing: Features,
        rule: rules.Rule,
        passed: PassedIn | None = None,
    ) -> Fault | None:
        """A route under this rule, or else one that is only in doubt."""
        doubt, is_checked = None, rule is not rules.UNCHECKED
        for route in self.routes(knowledge, missing - SYSTEM if is_checked else missing, passed):
            if is_checked and is_called_after_check(function_name(self._image, route.through[0])):
                continue
            if (lesser := self._doubt(route, knowledge, rule)) is None:
                return Fault(rule, route)
            doubt = doubt or Fault(lesser, route)
        return doubt
