"""Which parts of a function run only because a branch went one way."""

from __future__ import annotations

from functools import cached_property

from archflags.audit.code.flow import Block, Flow


def _apart(flow: Flow, block: Block) -> Block:
    """The block, ended where the next one starts."""
    for place, found in enumerate(block.instructions):
        if place and found.ip in flow:
            return Block(block.instructions[:place], block.calls, (found.ip,), False)
    return block


class Regions:
    def __init__(self, flow: Flow) -> None:
        #: Unlike those of a `Flow`, these do not overlap.
        self.blocks = {address: _apart(flow, block) for address, block in flow.items()}
        self._bits = {address: 1 << place for place, address in enumerate(flow)}

    @cached_property
    def _unavoidable(self) -> dict[int, int]:
        """For each block, as a set of bits, those that lie on every way from it to a return."""
        found, changed = dict.fromkeys(self.blocks, -1), True
        backwards = sorted(self.blocks.items(), reverse=True)
        while changed:
            changed = False
            for address, block in backwards:
                later = 0 if block.leaves and not block.successors else -1
                for successor in block.successors:
                    later &= found[successor]
                later |= self._bits[address]
                changed |= later != found[address]
                found[address] = later
        return found

    @cached_property
    def _loops(self) -> list[tuple[int, int]]:
        jumps = ((to, at) for at, block in self.blocks.items() for to in block.successors)
        return [(to, at) for to, at in jumps if to <= at]

    def may_repeat(self, address: int) -> bool:
        return any(first <= address <= last for first, last in self._loops)

    def under(self, branch: int) -> set[int]:
        """The blocks between a branch and the place where its ways join."""
        joins = self._unavoidable[branch]
        # Where nothing returns, the ways never join.
        joins = 0 if joins < 0 else joins
        found, pending = set(), list(self.blocks[branch].successors)
        for address in pending:
            if address not in found and not joins & self._bits[address]:
                found.add(address)
                pending += self.blocks[address].successors
        return found
