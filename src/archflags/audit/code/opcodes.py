"""Which opcodes need which features: iced-x86's own tables, as one that numpy can index."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from iced_x86 import Code, EncodingKind, MandatoryPrefix, OpCodeInfo, OpCodeTableKind

from archflags.binary.arrays import Array
from archflags.binary.instructions import features_of
from archflags.isa.features import Features

#: Two marks that travel with the features, although they are none.
CPUID, UNDECODABLE = "cpuid", "undecodable"

LEGACY, VEX, EVEX, XOP = range(4)
_ENCODINGS = {
    EncodingKind.LEGACY: LEGACY,
    EncodingKind.VEX: VEX,
    EncodingKind.EVEX: EVEX,
    EncodingKind.XOP: XOP,
}
_MAPS = {
    OpCodeTableKind.NORMAL: 0,
    OpCodeTableKind.T0F: 1,
    OpCodeTableKind.T0F38: 2,
    OpCodeTableKind.T0F3A: 3,
    OpCodeTableKind.MAP5: 5,
    OpCodeTableKind.MAP6: 6,
    OpCodeTableKind.MAP8: 8,
    OpCodeTableKind.MAP9: 9,
    OpCodeTableKind.MAP10: 10,
}
_PREFIXES = {MandatoryPrefix.P66: 1, MandatoryPrefix.PF3: 2, MandatoryPrefix.PF2: 3}
_MARKS = {
    Code.INVALID: frozenset({UNDECODABLE}),
    Code.CPUID: frozenset({CPUID}),
    # It only ever follows a look at CPUID.
    Code.XGETBV: frozenset[str](),
}


class OpcodeTable(NamedTuple):
    #: By encoding, map, prefix and opcode: a place in `groups`, where 0 needs nothing.
    group_of: Array
    #: All that an instruction with such an opcode may need.
    groups: list[Features]


@cache
def needs(code: Any) -> Features:
    """As `features_of`, with the marks, and without what is only run where it is known to work."""
    # The unwinder of every static C++ program moves the shadow stack if there is one.
    return _MARKS.get(code, features_of(code) - {"shstk"})


@cache
def opcode_table() -> OpcodeTable:
    # 3DNow! has its opcode last, behind 0F 0F.
    found = {(LEGACY, 1, prefix, 0x0F): frozenset({"3dnow", "3dnowa"}) for prefix in range(4)}
    for code in filter(needs, (value for name, value in vars(Code).items() if name.isupper())):
        info = OpCodeInfo(code)
        if not (info.is_instruction and info.encoding in _ENCODINGS):
            continue
        encoding, prefix = _ENCODINGS[info.encoding], _PREFIXES.get(info.mandatory_prefix, 0)
        opcode = info.op_code >> 8 * (info.op_code_len - 1)
        # What looks like a legacy prefix may be the end of the instruction before.
        for seen in range(4) if encoding == LEGACY and prefix < 2 else (prefix,):
            key = (encoding, _MAPS[info.table], seen, opcode)
            found[key] = found.get(key, frozenset()) | needs(code)
    groups: list[Features] = [frozenset(), frozenset({UNDECODABLE})]
    groups += sorted(set(found.values()), key=sorted)
    places = {features: place for place, features in enumerate(groups)}
    group_of = np.zeros((4, 32, 4, 256), np.uint8)
    # APX puts its instructions in map 4, of which iced-x86 knows nothing.
    group_of[EVEX, 4, :2] = 1
    group_of[tuple(np.array(list(found)).T)] = [places[features] for features in found.values()]
    return OpcodeTable(group_of, groups)
