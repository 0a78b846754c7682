"""The functions among which a resolver, or code that sets function pointers, chooses."""

from __future__ import annotations

from iced_x86 import Code, Mnemonic, OpKind, RegisterExt

from archflags.audit.code.flow import Flow, address_taken
from archflags.audit.code.graph import CallGraph

_UNCHANGING = (Mnemonic.CMP, Mnemonic.TEST, Mnemonic.PUSH)


def addresses_of_functions(graph: CallGraph, flow: Flow) -> set[int]:
    """The functions whose address the code takes."""
    taken = (address_taken(graph, found) for block in flow.values() for found in block.instructions)
    return {address for address in taken if address in graph.functions.entries}


def selections(graph: CallGraph, flow: Flow) -> list[set[int]]:
    """For each pointer that the function sets or, as a resolver, returns: what it may lead to."""
    entries, taken = graph.functions.entries.keys(), addresses_of_functions(graph, flow)
    if next(iter(flow)) in graph.resolvers:
        return [taken]
    by_slot: dict[int, set[int | None]] = {}
    for block in flow.values():
        held: dict[object, set[int | None]] = {}
        for found in block.instructions:
            # A register that was set in another block may hold any of the addresses.
            source = held.get(found.op1_register, set(taken))
            if (
                found.code in (Code.MOV_RM64_R64, Code.MOV_RM64_IMM32)
                and found.is_ip_rel_memory_operand
            ):
                slot = found.ip_rel_memory_address
                stored = source if found.code == Code.MOV_RM64_R64 else {found.immediate32}
                by_slot.setdefault(slot, {graph.image.pointer_at(slot)}).update(stored)
            elif found.op0_kind == OpKind.REGISTER and found.mnemonic not in _UNCHANGING:
                register = RegisterExt.full_register(found.op0_register)
                if address := address_taken(graph, found):
                    held[register] = {address}
                else:
                    held[register] = (
                        held.get(register, set(taken)) | source if found.condition_code else source
                    )
    return [set(filter(None, choices & entries)) for choices in by_slot.values()]
