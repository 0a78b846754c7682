"""In a file that does check the CPU: is there a way to a missing instruction that no check bars?

A function is *exposed* if it can come to such an instruction, or to a call of an exposed function,
whichever way its guards go. The search starts at the instructions and climbs through callers, so
in a sound file it ends at the first guard above each kernel.
"""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterator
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
from archflags.audit.code.knowledge import Knowledge
from archflags.binary.arrays import Array
from archflags.isa.features import Features

_WHOLE_FUNCTION = frozenset({"avx", "avx2", "avx512f"})


class Route(NamedTuple):
    instruction: Instruction
    #: The addresses of the functions that lead to it, outermost first.
    through: tuple[int, ...] = ()


class _Search:
    def __init__(
        self, graph: CallGraph, knowledge: Knowledge, missing: Features, roots: Array
    ) -> None:
        self.knowledge = knowledge
        self.graph, self.missing, self.roots = graph, missing, set(roots.tolist())
        #: By the function's address.
        self.exposed: dict[int, Route] = {}

    def _goals(self, flow: Flow, follows_addresses: bool) -> dict[int, Route]:
        goals = {}
        for address, block in flow.items():
            own = (
                Route(found)
                for found in block.instructions
                if self.graph.functions.lacks(found, self.missing)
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
        graph, functions = self.graph, self.graph.functions
        aware, traced = bool(self.knowledge.aware[function]), self.knowledge.guards
        # Compilers use VEX in all of a function or in none of it, so no guard lies within.
        vex = self.missing & functions.needs(function) & _WHOLE_FUNCTION
        if vex and functions.bounded[function] and not aware and function not in self.roots:
            return Route(functions.first_use(function, vex))
        flow, route = read_flow(graph, function, cases=traced is not None), None
        # A function that knows the CPU takes an address to choose it, so one sound choice will do.
        follows_addresses = not aware or self._all_exposed(addresses_of_functions(graph, flow))
        if goals := self._goals(flow, bool(follows_addresses)):
            if traced is None or (aware and function not in traced):
                outside = function in self.roots
                guards = possible_guards(
                    graph, self.knowledge, flow, aware=aware, called_from_outside=outside
                )
            else:
                guards = blocks_ending_in(flow, traced.get(function, ()))
            goal = forced_goal(flow, guards, goals)
            route = None if goal is None else goals[goal]
        if route or not aware:
            return route
        route = next(filter(None, map(self._all_exposed, selections(graph, flow))), None)
        if route and next(iter(flow)) not in graph.resolvers:
            # It sets a pointer, and anything may call through that.
            self.roots.add(function)
        return route


def unguarded_routes(
    graph: CallGraph, knowledge: Knowledge, missing: Features, startup: Array, exports: Array
) -> Iterator[Route]:
    """A route for each function that starts the file, or that it exports, and that is exposed."""
    functions, roots = graph.functions, np.append(startup, exports)
    # In a large file, a function that we guess to know the CPU is trusted to guard its calls.
    allowed = ~knowledge.aware | functions.is_small | (knowledge.guards is not None)
    allowed[startup] = True
    depths = graph.uses.depths(roots, allowed)
    depths[exports] = 0
    suspects = functions.suspects(missing)
    suspects = suspects[depths[suspects] >= 0]
    search = _Search(graph, knowledge, missing, roots)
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
        if function in search.roots:
            yield route
        done.add(function)
        for user in graph.users.of(function):
            if depths[user] >= 0 and user not in callers:
                callers.add(user)
                heapq.heappush(queue, (held[user], int(depths[user]), user))
