"""What each register says after CPUID, by the feature table."""

from __future__ import annotations

from typing import NamedTuple

from iced_x86 import Register

from archflags.isa.features import ALWAYS, FEATURES, Features

REGISTERS = {"eax": Register.RAX, "ebx": Register.RBX, "ecx": Register.RCX, "edx": Register.RDX}


class Reply(NamedTuple):
    """A register that holds bits from CPUID, as yet untested."""

    #: Each feature with its bit, or with None where that is no longer known.
    bits: frozenset[tuple[str, int | None]]

    def shifted(self, count: int) -> Reply:
        moved = ((name, None if bit is None else bit - count) for name, bit in self.bits)
        return Reply(frozenset((name, bit) for name, bit in moved if bit is None or bit >= 0))

    def blurred(self) -> Reply:
        return Reply(frozenset((name, None) for name, _ in self.bits))

    def under(self, mask: int = -1) -> Features:
        return frozenset(name for name, bit in self.bits if bit is None or mask >> bit & 1)


def replies(leaves: set[int | None]) -> dict[object, Reply]:
    """The registers in which any of these leaves tells of features. None may be any leaf.

    The vendor, the model, the caches and the topology say nothing of what the CPU can run.
    """
    bits: dict[object, set[tuple[str, int | None]]] = {}
    for feature in FEATURES.values():
        leaf, _, register, bit = feature.cpuid
        if (None in leaves or leaf in leaves) and feature.name not in ALWAYS:
            bits.setdefault(REGISTERS[register], set()).add((feature.name, bit))
    return {register: Reply(frozenset(found)) for register, found in bits.items()}
