"""The one certain failure: every path through the start-up code meets an instruction that traps."""

from __future__ import annotations

from itertools import islice

from iced_x86 import FlowControl, Mnemonic, Register, RegisterExt

from archflags.audit.code.exposure import Route
from archflags.audit.code.flow import Block, address_taken, read_flow
from archflags.audit.code.graph import CallGraph
from archflags.audit.code.heuristics import may_not_return
from archflags.audit.code.opcodes import CPUID
from archflags.isa.features import Features

#: Past either limit a failure only stays "likely".
_MOST_BYTES, _DEEPEST = 1 << 18, 12


def find_main(graph: CallGraph) -> int | None:
    """What the entry point hands to the C library as its first argument."""
    address = graph.image.entry
    # musl's entry point first calls on to a C function.
    for _ in range(3):
        function = None if address is None else graph.functions.owner(address)
        if address is None or function is None:
            return None
        main = None
        for found in islice(
            graph.functions.decoder(address, int(graph.functions.ends[function])), 40
        ):
            if RegisterExt.full_register(found.op0_register) == Register.RDI:
                main = address_taken(graph, found)
            if found.flow_control != FlowControl.NEXT:
                address = found.near_branch_target or None
                break
        if main is not None:
            return main
    return None


class StartupPathSearch:
    """Follows calls from a function, while every path through it stays inside known code."""

    def __init__(self, graph: CallGraph, missing: Features) -> None:
        self.graph, self.missing = graph, missing
        self.routes: dict[int, Route | None] = {}
        self.returns: dict[int, bool] = {}
        self.budget = _MOST_BYTES

    def _meets(self, block: Block, depth: int) -> Route | bool:
        """A route if the block is sure to trap; else whether control surely goes on from it."""
        steps = {found.ip: found for found in block.instructions}
        for address in steps or block.calls:
            instruction = steps.get(address)
            if instruction and self.graph.functions.lacks(instruction, self.missing):
                return Route(instruction)
            if instruction and instruction.mnemonic == Mnemonic.SYSCALL:
                return False
            if (callee := block.calls.get(address)) is not None:
                if route := self.route(callee, depth + 1):
                    return route
                if not self.returns[callee]:
                    return False
        return bool(block.successors)

    def route(self, start: int, depth: int = 0) -> Route | None:
        if start in self.routes:
            return self.routes[start]
        self.routes[start] = None
        graph = self.graph
        function = graph.functions.entries.get(start)
        if function is None or start in graph.resolvers:
            self.returns[start] = not may_not_return(graph.image.imports.get(start, ""))
            return None
        if self.budget < 0 or depth > _DEEPEST:
            self.returns[start] = False
            return None
        self.budget -= int(graph.functions.sizes[function])
        flow = read_flow(graph, function)
        # A check of the CPU may run a build that suits it, and never come back.
        called = (
            graph.image.imports.get(to, "")
            for block in flow.values()
            for to in block.calls.values()
        )
        self.returns[start] = (
            any(block.leaves for block in flow.values())
            and CPUID not in graph.functions.needs(function)
            and not any(map(may_not_return, called))
        )
        found, pending, seen = None, [start], {start}
        for address in pending:
            outcome = self._meets(flow[address], depth)
            if outcome is False:
                return None
            if outcome is True:
                pending += [to for to in flow[address].successors if to not in seen]
                seen.update(flow[address].successors)
            else:
                found = found or outcome
        if found:
            self.routes[start] = found._replace(through=(start, *found.through))
        return self.routes[start]


def certain_route(graph: CallGraph, missing: Features, startup: list[int]) -> Route | None:
    # An old CPU takes `lzcnt` for `bsr`, and goes on with a wrong answer.
    search = StartupPathSearch(graph, missing - {"lzcnt"})
    functions = graph.functions
    suspect = set(functions.starts[functions.suspects(search.missing)].tolist())
    ordered = sorted(startup, key=lambda address: address not in suspect)
    return next(filter(None, map(search.route, ordered)), None)
