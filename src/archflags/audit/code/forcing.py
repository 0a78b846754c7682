"""Whether a function's guards can keep a host away from certain blocks.

It is a game. The host picks the way at each guard, and the input picks it at every other branch.
The host wins if it can avoid the blocks and still get to the function's end.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping

from archflags.audit.code.flow import Flow


def _leading_to(
    predecessors: Mapping[int, list[int]], ends: Iterable[int], avoiding: Container[int] = ()
) -> dict[int, int]:
    """The blocks from which a path leads to one of the ends, each with that end."""
    found = {end: end for end in ends if end not in avoiding}
    pending = list(found)
    for address in pending:
        for before in predecessors[address]:
            if before not in found and before not in avoiding:
                found[before] = found[address]
                pending.append(before)
    return found


def forced_goal(flow: Flow, guards: set[int], goals: Iterable[int]) -> int | None:
    """One of the goals, if some input comes to a goal however each guard turns out."""
    predecessors: dict[int, list[int]] = defaultdict(list)
    for address, block in flow.items():
        for successor in block.successors:
            predecessors[successor].append(address)
    # An arm that only aborts is no way out, unless the function never returns anyway.
    exits = [address for address, block in flow.items() if block.leaves]
    exits = exits or [address for address, block in flow.items() if not block.successors] or [*flow]
    entry, pending = next(iter(flow)), list(goals)
    threatened, lost = _leading_to(predecessors, pending), set(pending)
    while pending and entry not in lost:
        for address in pending:
            for before in predecessors[address]:
                has_choice = before in guards and not lost.issuperset(flow[before].successors)
                if before not in lost and not has_choice:
                    lost.add(before)
                    pending.append(before)
        escaping = _leading_to(predecessors, exits, avoiding=lost)
        pending = [
            address for address in threatened if not (address in lost or address in escaping)
        ]
        lost.update(pending)
    return threatened[entry] if entry in lost else None
