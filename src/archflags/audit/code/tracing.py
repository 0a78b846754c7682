"""Which of a function's branches the CPU decides, and who else gets to see what it knows."""

from __future__ import annotations

import heapq
from collections.abc import Collection

from iced_x86 import FlowControl, Mnemonic, Register

from archflags.audit.code.cpuid import REGISTERS, Reply
from archflags.audit.code.facts import GETTER_BYTES, RECORD_BYTES, Trace, raise_to
from archflags.audit.code.flow import Block
from archflags.audit.code.machine import (
    ARGUMENTS,
    CLOBBERED,
    FLAGS,
    PICKED,
    PLAIN,
    Machine,
    Pointer,
    Value,
)
from archflags.audit.code.regions import Regions
from archflags.audit.code.stepping import Stepper, plus

_INDIRECT = (FlowControl.INDIRECT_CALL, FlowControl.INDIRECT_BRANCH)


def _copies(imported: str | None) -> bool:
    """Whether a callee may be `memcpy`, which a static program has as an IFUNC."""
    return imported is None or "memcpy" in imported or "memmove" in imported


class Tracer(Stepper):
    """Runs a function on what is known of its values, until every way through it is covered."""

    def run(self, regions: Regions) -> Trace:
        start = next(iter(regions.blocks))
        states = {start: Machine.on_entry(self._facts.arguments.get(start, {}))}
        decided, dependent, pending = set[int](), set[int](), [start]
        while pending:
            address = heapq.heappop(pending)
            block, self._now = regions.blocks[address], states[address].copy()
            self._constant = PICKED if address in dependent else PLAIN
            self._counts = not self._replies and bool(dependent) and regions.may_repeat(address)
            due: list[int] = []
            if self._block(start, block) and address not in decided:
                decided.add(address)
                due += (regions.under(address) - dependent) & states.keys()
                dependent |= regions.under(address)
            for successor in block.successors:
                joins = successor not in dependent and (address in dependent or address in decided)
                if successor not in states:
                    states[successor] = self._now.copy()
                elif not states[successor].merge(self._now, self._behind, PICKED * joins):
                    continue
                due.append(successor)
            for one in set(due).difference(pending):
                heapq.heappush(pending, one)
        return self._trace

    def _block(self, start: int, block: Block) -> bool:
        """Whether the CPU decides where it goes on."""
        trace, grade = self._trace, PLAIN
        trace.steps += len(block.instructions)
        for found in block.instructions:
            kind = found.flow_control
            if kind == FlowControl.NEXT:
                self._step(found)
            elif kind == FlowControl.CONDITIONAL_BRANCH:
                grade = self._now.grades.get(FLAGS, PLAIN)
            elif kind in _INDIRECT or kind == FlowControl.CALL:
                target, chosen = self._read(found, 0) if kind in _INDIRECT else (None, PLAIN)
                callee = block.calls.get(found.ip, target if isinstance(target, int) else None)
                if kind == FlowControl.INDIRECT_BRANCH and block.successors:
                    grade = chosen
                elif found.op_count:
                    trace.picks |= bool(chosen)
                    self._call(callee)
        for callee in () if block.instructions else block.calls.values():
            trace.escapes |= bool(self._now.grades) and self._is_fragment(callee)
            self._call(callee)
        if grade:
            trace.guards.add(block.instructions[-1].ip)
            trace.knows = True
        if block.leaves and not block.successors:
            self._return(start)
        return bool(grade)

    def _return(self, start: int) -> None:
        now, given = self._now, self._facts.arguments.get(start, {})
        results = self._trace.facts.results.setdefault(start, {})
        is_zero = now.values.get(Register.RAX) == 0
        raise_to(results, Register.RAX, self._handed(Register.RAX) or self._constant * is_zero)
        # Rust returns pairs, and C small structures, with the second half in RDX.
        raise_to(results, Register.RDX, self._handed(Register.RDX) if results else PLAIN)
        for place, grade in now.memory():
            if place.base != Register.RSP and grade > given.get(place, PLAIN):
                raise_to(results, place, grade)
                self._used(now.values.get(place))
            elif place.base == Register.RSP and place.offset > 0:
                # Go's assembly returns on the stack.
                self._trace.escapes = True
                self._used(now.values.get(place))

    def _pass(self, callee: int, register: object, value: Value) -> None:
        now, trace = self._now, self._trace
        trace.passed.add((callee, register, value))
        if isinstance(value, Pointer):
            for (base, offset), grade in now.memory():
                if base == value.base and offset >= value.offset:
                    trace.facts.arguments[callee][Pointer(register, offset - value.offset)] = grade
                    self._used(now.values.get(Pointer(base, offset)))
            grade = now.grades.get(register, PLAIN)
        else:
            grade = self._handed(register)
        if grade:
            is_constant = isinstance(value, int) and not self._behind(value)
            table = trace.constants if is_constant else trace.facts.arguments
            raise_to(table[callee], register, grade)

    def _call(self, callee: int | None) -> None:
        now, trace = self._now, self._trace
        values: dict[object, Value] = {register: now.values.get(register) for register in ARGUMENTS}
        name = self._image.imports.get(callee or 0)
        for register, value in values.items():
            if callee is not None and name is None and callee not in self._graph.resolvers:
                self._pass(callee, register, value)
            elif isinstance(value, Reply) and register in REGISTERS.values():
                # CPUID left it there.
                continue
            elif callee is None or (register == Register.RSI and _copies(name)):
                is_constant = isinstance(value, int) and not self._behind(value)
                trace.escapes |= bool(self._handed(register)) and not is_constant
        for lost in (*self._clobbered_by(callee), FLAGS):
            now.put(lost, None, PLAIN)
        for place, grade in self._facts.results.get(callee or 0, {}).items():
            trace.knows = True
            if isinstance(place, Pointer):
                record = values[place.base]
                self._store(plus(record, place.offset), 1, None, grade, place.offset)
                trace.facts.records.update([record] if isinstance(record, int) else [])
            else:
                now.put(place, None, grade)

    def _is_fragment(self, target: int) -> bool:
        """Whether a jump leads to the `.cold` part of this function or back, with its registers."""
        functions = self._graph.functions
        if (function := functions.entries.get(target)) is None:
            return target not in self._image.imports
        has_frame = self._now.values.get(Register.RSP) != Pointer(Register.RSP, 0)
        # A short one only reports an error.
        return has_frame and bool(functions.sizes[function] > RECORD_BYTES)

    def _clobbered_by(self, callee: int | None) -> Collection[object]:
        """GCC keeps values in any register that it knows a callee to leave alone."""
        graph = self._graph
        function = graph.functions.entries.get(callee or 0)
        if function is None:
            return CLOBBERED
        if graph.functions.sizes[function] > GETTER_BYTES:
            return CLOBBERED if graph.uses.of(function) else [Register.RAX]
        moves = (one for one in graph.functions.decode(function) if one.mnemonic == Mnemonic.MOV)
        # RDX may be the second half of its result.
        sets_rdx = any(one.op0_register in (Register.RDX, Register.EDX) for one in moves)
        return [Register.RAX, *[Register.RDX] * sets_rdx]
