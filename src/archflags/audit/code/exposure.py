"""In a file that does check the CPU: is there a way to a missing instruction that no check bars?

A function is *exposed* if it can come to such an instruction, or to a call of an exposed function,
whichever way its guards go. The search starts at the instructions and climbs through callers, so
in a sound file it ends at the first guard above each kernel.
"""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from iced_x86 import Instruction

from archflags.audit.code.flow import (
    Flow,
    address_taken,
    addresses_of_functions,
    read_flow,
    selections,
)
from archflags.audit.code.graph import CallGraph
from archflags.audit.code.guards import blocks_ending_in, forced_goal, possible_guards
from archflags.audit.code.knowledge import Knowledge, Passed, PassedIn
from archflags.binary.arrays import Array
from archflags.isa.features import Features

_WHOLE_FUNCTION = frozenset({"avx", "avx2", "avx512f"})
_FLOWS_KEPT = 64


class Route(NamedTuple):
    instruction: Instruction
    #: The addresses of the functions that lead to it, outermost first.
    through: tuple[int, ...] = ()


def _steered(flow: Flow, guards: set[int], passed: Passed) -> tuple[Flow, set[int]]:
    """The flow and its guards, with no choice left at the checks that the CPU passes."""
    if not passed.checks:
        return flow, guards
    flow, met = dict(flow), set()
    for address, block in flow.items():
        if block.instructions and (end := block.instructions[-1].ip) in passed.ways:
            met.add(address)
            way = passed.ways[end]
            if way in block.successors and (end in passed.checks or address not in guards):
                flow[address] = block._replace(successors=(way,))
    # A guard that the run never met is no way out. It repeats the check, as for later calls.
    return flow, guards & met


class Ways:
    """Each function's guards and choices, which the searches for all CPUs share."""

    def __init__(self, graph: CallGraph, knowledge: Knowledge) -> None:
        self.graph, self.knowledge = graph, knowledge
        cases = knowledge.guards is not None
        #: In a large file, a function that we guess to know the CPU is trusted to guard its calls.
        self.trusted = knowledge.aware & (not cases and not graph.functions.is_small)
        self.flow = lru_cache(_FLOWS_KEPT)(lambda one: read_flow(graph, one, cases=cases))
        self.addresses = cache(lambda one: addresses_of_functions(graph, self.flow(one)))
        self.selections = cache(lambda one: selections(graph, self.flow(one)))
        self.guards = cache(self._guards)

    def _guards(self, function: int, is_root: bool) -> set[int]:
        knowledge, flow = self.knowledge, self.flow(function)
        aware, traced = bool(knowledge.aware[function]), knowledge.guards
        if traced is not None and (function in traced or not aware):
            return blocks_ending_in(flow, traced.get(function, ()))
        guessed = possible_guards(
            self.graph, knowledge, flow, aware=aware, called_from_outside=is_root
        )
        return guessed | blocks_ending_in(flow, knowledge.heap.guards if knowledge.heap else ())


class _Search:
    def __init__(
        self, ways: Ways, passed: PassedIn | None, missing: Features, roots: Array
    ) -> None:
        self.ways, self.passed = ways, passed
        self.graph, self.missing, self.roots = ways.graph, missing, set(roots.tolist())
        #: By the function's address.
        self.exposed: dict[int, Route] = {}

    def _goals(self, function: int, flow: Flow, follows_addresses: bool) -> dict[int, Route]:
        goals, functions = {}, self.graph.functions
        may_lack = not self.missing.isdisjoint(functions.needs(function))
        for address, block in flow.items():
            own = (
                Route(found)
                for found in (block.instructions if may_lack else ())
                if functions.lacks(found, self.missing)
            )
            used: list[int | None] = list(block.calls.values())
            if follows_addresses:
                used += [address_taken(self.graph, found) for found in block.instructions]
            route = next(own, None) or next(
                (self.exposed[to] for to in used if to in self.exposed), None
            )
            if route:
                goals[address] = route
        return goals

    def _picked(self, flow: Flow, picks: Mapping[int, int]) -> dict[int, Route]:
        """The blocks in which the CPU gets an exposed function for passing a check."""
        routes = {at: self.exposed[to] for at, to in picks.items() if to in self.exposed}
        return {
            address: routes[found.ip]
            for address, block in (flow.items() if routes else ())
            for found in block.instructions
            if found.ip in routes
        }

    def has_picked(self, function: int, route: Route) -> bool:
        picks = self.passed.function(function).picks.values() if self.passed else ()
        return any(start in picks for start in route.through[1:2])

    def _all_exposed(self, choices: set[int]) -> Route | None:
        routes = [self.exposed.get(start) for start in sorted(choices)]
        return routes[0] if len(routes) > 1 and all(routes) else None

    def examine(self, function: int) -> Route | None:
        route = self._route(function)
        if route:
            start = int(self.graph.functions.starts[function])
            route = self.exposed[start] = route._replace(through=(start, *route.through))
        return route

    def _route(self, function: int) -> Route | None:
        graph, functions, ways = self.graph, self.graph.functions, self.ways
        aware = bool(ways.knowledge.aware[function])
        # Compilers use VEX in all of a function or in none of it, so no guard lies within.
        vex = self.missing & functions.needs(function) & _WHOLE_FUNCTION
        if vex and functions.bounded[function] and not aware and function not in self.roots:
            return Route(functions.first_use(function, vex))
        passed = self.passed.function(function) if aware and self.passed else Passed({}, {})
        if self.passed and ways.trusted[function] and not (passed.checks or passed.picks):
            return None
        flow = ways.flow(function)
        # A function that knows the CPU takes an address to choose it, so one sound choice will do.
        follows_addresses = not aware or self._all_exposed(ways.addresses(function))
        goals = self._goals(function, flow, bool(follows_addresses))
        goals = self._picked(flow, passed.picks) | goals
        goal: int | None = next(iter(flow))
        if goals and goal not in goals:
            guards = ways.guards(function, function in self.roots)
            goal = forced_goal(*_steered(flow, guards, passed), goals)
        if goal in goals:
            return goals[goal]
        if not aware:
            return None
        route = next(filter(None, map(self._all_exposed, ways.selections(function))), None)
        if route and next(iter(flow)) not in graph.resolvers:
            # It sets a pointer, and anything may call through that.
            self.roots.add(function)
        return route


def unguarded_routes(
    ways: Ways, passed: PassedIn | None, missing: Features, startup: Array, exports: Array
) -> Iterator[Route]:
    """A route for each function that starts the file, or that it exports, and that is exposed.

    Without `passed`, the CPU may go either way at each guard.
    """
    graph = ways.graph
    functions, roots = graph.functions, np.append(startup, exports)
    allowed = ~ways.trusted | (passed.askers if passed else False)
    allowed[startup] = True
    # What a table leads to may be a kernel, but not if it only hands over to one that it picks.
    pickers = graph.tabled[passed.askers[graph.tabled]] if passed else roots[:0]
    depths = graph.uses.depths(np.append(roots, pickers), allowed)
    depths[exports] = 0
    suspects = functions.suspects(missing)
    suspects = suspects[depths[suspects] >= 0]
    search = _Search(ways, passed, missing, roots)
    # Those nearest to a root come first, so an unsound file shows early. One that has held so far
    # comes last, so that it is read again once for many of its callees, and not for each.
    queue = sorted((0, int(depths[function]), function) for function in suspects.tolist())
    callers, done, held = set[int](), set[int](), Counter[int]()
    while queue:
        *_, function = heapq.heappop(queue)
        is_due = function in callers or (not held[function] and functions.uses(function, missing))
        callers.discard(function)
        if function in done or not is_due:
            continue
        route = search.examine(function)
        if route is None:
            held[function] += 1
            continue
        if function in search.roots or (function in pickers and search.has_picked(function, route)):
            yield route
        done.add(function)
        for user in graph.users.of(function):
            if depths[user] >= 0 and user not in callers:
                callers.add(user)
                heapq.heappush(queue, (held[user], int(depths[user]), user))
