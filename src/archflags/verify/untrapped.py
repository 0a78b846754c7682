"""Instructions that qemu 7.2 runs though the emulated CPU lacks them, where a real one faults.

qemu can report each block of code that it is about to run for the first time, and so these can be
found. That is slow, so it takes a second run, and only if a file of the first had their bytes.
"""

from __future__ import annotations

import os
import re
from contextlib import suppress
from functools import cache

from archflags.errors import ArchflagsError
from archflags.isa.features import Features
from archflags.toolchain.ptrace import Thread

# The first two bytes of a VEX prefix for the opcode map 0F38.
_VEX_0F38 = rb"\xc4[\x02\x22\x42\x62\x82\xa2\xc2\xe2]"
# The feature that qemu asks for, the one that a CPU asks for, and the bytes that follow those two.
_MISTAKES = (
    # vbroadcastss and vbroadcastsd from a register.
    ("avx", "avx2", rb"[\x79\x7d][\x18\x19][\xc0-\xff]"),
    # bzhi; then sarx, shlx and shrx. bextr has their opcode, and 0 in the prefix's last two bits.
    ("bmi", "bmi2", rb".\xf5|[^%b]\xf7" % re.escape(bytes(range(0, 256, 4)))),
)
# qemu ends a block with the last instruction that starts in its first page.
_LONGEST_BLOCK = 4096 + 15


def untrapped_pattern(features: Features) -> re.Pattern[bytes] | None:
    """The bytes that such instructions start with, if there are any for this CPU."""
    ends = [end for asked, needed, end in _MISTAKES if asked in features and needed not in features]
    return re.compile(b"%b(?:%b)" % (_VEX_0F38, b"|".join(ends)), re.DOTALL) if ends else None


def is_in_files(pattern: re.Pattern[bytes], thread: Thread) -> bool:
    return any(_is_in_file(pattern, file) for *_, file in thread.mapped_files())


@cache
def _is_in_file(pattern: re.Pattern[bytes], file: str) -> bool:
    from archflags.binary.file import PF_X, open_elf

    with suppress(ArchflagsError, OSError):
        if os.path.isfile(file):
            elf = open_elf(file)
            code = (segment for segment in elf.loads if segment.flags & PF_X)
            return any(pattern.search(elf.data[each.offset :][: each.file_size]) for each in code)
    return False


def find_in_block(pattern: re.Pattern[bytes], thread: Thread, start: int) -> int | None:
    """The address of such an instruction between `start` and the next branch."""
    from iced_x86 import Decoder, FlowControl

    code = thread.read(start, _LONGEST_BLOCK)
    for instruction in Decoder(64, code) if pattern.search(code) else ():
        if pattern.match(code, instruction.ip):
            return start + instruction.ip
        if instruction.flow_control != FlowControl.NEXT:
            break
    return None
