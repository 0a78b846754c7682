"""One function as blocks of instructions, and the other functions whose addresses it takes."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from iced_x86 import Code, FlowControl, Instruction, Mnemonic, OpKind, RegisterExt

from archflags.audit.code.graph import CallGraph
from archflags.audit.code.heuristics import never_returns

_CALLS = (FlowControl.CALL, FlowControl.INDIRECT_CALL)
_GOES_ON = (FlowControl.NEXT, FlowControl.XBEGIN_XABORT_XEND)
#: Blocks are cut at aligned addresses past this length, so that they overlap only a little.
_LONGEST_BLOCK = 64
_MOVES_NUMBER = (Code.MOV_R32_IMM32, Code.MOV_RM64_IMM32)


class Block(NamedTuple):
    """Blocks run from a branch's target to the next branch, so two may share their ends."""

    instructions: list[Instruction]
    #: The address of each call, and where it leads.
    calls: dict[int, int]
    successors: tuple[int, ...]
    #: Control goes back to the caller, or to where we cannot follow. A block that neither leaves
    #: nor has successors ends the program.
    leaves: bool


Flow = dict[int, Block]


def _target(graph: CallGraph, instructions: list[Instruction]) -> int | None:
    """Where the call or the jump at the end leads, if that is fixed."""
    instruction = instructions[-1]
    if instruction.op0_kind == OpKind.REGISTER and instruction.op_count:
        # Rust loads a function's address from the global offset table, and then calls it.
        for found in instructions[-2:-_LONGEST_BLOCK:-1]:
            if RegisterExt.full_register(found.op0_register) == instruction.op0_register:
                return address_taken(graph, found)
    if instruction.op0_kind == OpKind.NEAR_BRANCH64:
        return graph.destination(instruction.near_branch_target)
    if instruction.is_ip_rel_memory_operand:
        return graph.image.fixed_pointer(instruction.ip_rel_memory_address)
    return None


def _block(graph: CallGraph, code: Iterator[Instruction]) -> Block:
    instructions: list[Instruction] = []
    calls: dict[int, int] = {}
    for instruction in code:
        instructions.append(instruction)
        kind = instruction.flow_control
        if kind in _GOES_ON:
            if (
                len(instructions) > _LONGEST_BLOCK
                and instruction.next_ip % 16 == 0
                and instruction.mnemonic != Mnemonic.NOP
            ):
                return Block(instructions, calls, (instruction.next_ip,), False)
            continue
        if kind == FlowControl.CONDITIONAL_BRANCH:
            successors = (instruction.near_branch_target, instruction.next_ip)
            return Block(instructions, calls, successors, False)
        if kind == FlowControl.UNCONDITIONAL_BRANCH:
            return Block(instructions, calls, (instruction.near_branch_target,), False)
        if kind in (FlowControl.EXCEPTION, FlowControl.INTERRUPT):
            return Block(instructions, calls, (), False)
        target = _target(graph, instructions)
        if target is not None:
            calls[instruction.ip] = target
            if never_returns(graph.image.imports.get(target, "")):
                return Block(instructions, calls, (), False)
        if kind not in _CALLS:
            return Block(instructions, calls, (), True)
    # A function that ends in a call ends in one that never returns. Assembly may just run on.
    real = (
        found
        for found in reversed(instructions)
        if found.mnemonic not in (Mnemonic.NOP, Mnemonic.HLT)
    )
    last = next(real, None)
    stops = last is None or last.flow_control in _CALLS
    return Block(instructions, calls, () if stops else (instructions[-1].next_ip,), False)


def _may_switch(block: Block) -> bool:
    """Whether it ends in a jump by a table. A tail call through a pointer adds no offset first."""
    if not block.instructions or not block.leaves:
        return False
    *before, last = block.instructions[-6:]
    if last.flow_control != FlowControl.INDIRECT_BRANCH or last.is_ip_rel_memory_operand:
        return False
    return any(found.memory_index for found in (*before, last)) or any(
        found.mnemonic == Mnemonic.ADD and found.op0_register == last.op0_register
        for found in before
    )


def read_flow(graph: CallGraph, function: int, *, cases: bool = False) -> Flow:
    """The blocks by address; the first is the entry. A jump to another function is a call.

    With `cases`, the jump of a `switch` leads to all the code that nothing else leads to.
    """
    functions = graph.functions
    start, end = int(functions.starts[function]), int(functions.ends[function])
    decoder = functions.decode(function)
    flow: Flow = {}

    def explore(first: int) -> None:
        pending = [first]
        while pending:
            address = pending.pop()
            if address in flow:
                continue
            if start <= address < end:
                decoder.position, decoder.ip = address - start, address
                flow[address] = _block(graph, iter(decoder))
                pending += flow[address].successors
            else:
                flow[address] = Block([], {address: graph.destination(address)}, (), True)

    explore(start)
    if cases and functions.bounded[function] and any(map(_may_switch, flow.values())):
        reached = {found.ip for block in flow.values() for found in block.instructions}
        found_cases = []
        for found in functions.instructions(function):
            if found.ip not in reached and found.mnemonic not in (Mnemonic.NOP, Mnemonic.INT3):
                known = len(flow)
                explore(found.ip)
                found_cases.append(found.ip)
                new = islice(reversed(flow.values()), len(flow) - known)
                reached.update(one.ip for block in new for one in block.instructions)
        for address, block in flow.items():
            if _may_switch(block):
                flow[address] = block._replace(successors=tuple(found_cases))
    return flow


def address_taken(graph: CallGraph, instruction: Instruction) -> int | None:
    """The address that an instruction puts in a register, if it is a fixed one."""
    if instruction.is_ip_rel_memory_operand:
        address = instruction.ip_rel_memory_address
        if instruction.mnemonic == Mnemonic.LEA:
            return address
        if instruction.code == Code.MOV_R64_RM64:
            return graph.image.fixed_pointer(address)
    elif graph.image.absolute and instruction.code in _MOVES_NUMBER:
        return instruction.immediate32
    return None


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
