"""Large files are not decoded whole. What is skipped must hold nothing that matters."""

import random

import numpy as np
import pytest
from iced_x86 import Code, Decoder, Mnemonic

from archflags.audit.code.image import Image, Region
from archflags.audit.code.opcodes import needs, opcode_table
from archflags.audit.code.sweep import sweep
from support.binaries import V1, V2, V3, build, host, outcome, verdicts


def random_instructions():
    """The bytes of one instruction for each opcode that needs something and that chance finds."""
    chance, found = random.Random(1), {}
    leads = [b"\xc4\xe1", b"\xc4\xe2", b"\xc4\x63", b"\xc5", b"\x8f\xe8", b"\x8f\xe9"]
    leads += [
        bytes([0x62, 0xF0 | table, 0x7C | pp]) for table in (1, 2, 3, 5, 6) for pp in range(4)
    ]
    for prefix in (b"", b"\x66", b"\xf2", b"\xf3", b"\xf3\x48", b"\x66\xf2\x41"):
        leads += [prefix + escape for escape in (b"\x0f", b"\x0f\x38", b"\x0f\x3a")]
    for _ in range(200_000):
        code = chance.choice(leads) + chance.randbytes(10)
        instruction = Decoder(64, code).decode()
        is_rare = instruction.mnemonic in (Mnemonic.LAHF, Mnemonic.SAHF)
        if instruction.code != Code.INVALID and needs(instruction.code) and not is_rare:
            found[instruction.code] = code[: instruction.len]
    return found


def test_the_sweep_misses_no_instruction():
    found = random_instructions()
    code = b"".join(encoded.ljust(16, b"\x90") for encoded in found.values())
    fields = dict.fromkeys(Image._fields) | {"regions": [Region(0, memoryview(code))]}
    addresses, groups = sweep(Image(**fields))
    assert len(found) > 1500
    for place, opcode in enumerate(found):
        seen = [opcode_table().groups[group] for group in groups[np.equal(addresses // 16, place)]]
        assert needs(opcode) <= frozenset().union(*seen), found[opcode].hex()


def large(tmp_path, each, special="", *flags):
    """Two megabytes in functions that only a table leads to, and one exported function."""
    source = f"""
        .text
        .rept 1000
        1: .cfi_startproc; {each}; .fill 2000,1,0x90; ret; .cfi_endproc
        .section .data.rel.ro; .quad 1b; .text
        .endr
        .globl f; .type f,@function
        f: .cfi_startproc; .fill 9000,1,0x90; {special}; ret; .cfi_endproc
        .section .note.GNU-stack
    """
    return build(tmp_path / "libx.so", source, *flags, language="assembler")


def test_one_instruction_in_a_large_file_is_found(tmp_path):
    library = large(tmp_path, "addps %xmm0,%xmm0", "vpxorq %ymm16,%ymm16,%ymm16")
    assert verdicts(library) == ["likely-fails"] * 3 + ["ok"]


def test_an_opcode_within_another_instruction_is_not(tmp_path):
    assert verdicts(large(tmp_path, "mov $0xc058fcc5,%eax", "mov $0x77f8c5,%eax")) == ["ok"] * 4


@pytest.mark.parametrize(
    ("each", "fails_on", "runs_on"),
    [("vaddps %xmm0,%xmm0,%xmm0", V2, V3), ("pinsrq $1,%rax,%xmm0", V1, V2)],
)
def test_a_flag_for_the_whole_file_shows_although_it_reads_cpuid(tmp_path, each, fails_on, runs_on):
    library = large(tmp_path, each, "cpuid")
    assert "all through the file" in outcome(library, host(fails_on)).findings[0].cause
    assert outcome(library, host(runs_on)).verdict == "ok"
