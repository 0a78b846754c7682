"""The opcode table agrees with iced-x86 on every instruction that can fault."""

import itertools

from iced_x86 import Decoder, Mnemonic

from archflags.elf.instructions import decode_one
from archflags.isa.features import closure
from archflags.verify.opcodes import features_of, is_scalar_fma, is_trap

#: Old CPUs run the first as BSR, either of two features gives the second, and the rest are
#: for kernels and enclaves.
LEFT_OUT = {"LZCNT", "XTEST", "WBNOINVD", "PCONFIG", "ENCLS", "ENCLU"}


def encodings():
    # A memory operand, then each register in ModRM's reg field.
    operands = [bytes([mod | reg << 3 | 4, 0x18]) for mod in (0, 0xC0) for reg in range(8)]
    for prefix, rex, escape in itertools.product(
        (b"", b"\x66", b"\xf2", b"\xf3"), (b"", b"\x48"), (b"", b"\x0f", b"\x0f\x38", b"\x0f\x3a")
    ):
        for opcode in range(256):
            modrms = [bytes([modrm]) for modrm in range(0xC0, 256) if opcode in (0x01, 0xC6, 0xC7)]
            for operand in operands + modrms:
                yield prefix + rex + escape + bytes([opcode]) + operand
    for prefix, wide, long in itertools.product(range(4), (0, 0x80), (0, 1)):
        vex, evex = wide | 0x78 | long << 2 | prefix, wide | 0x7C | prefix
        starts = [bytes([0xC5, 0x80 | vex])]
        starts += [bytes([0xC4, 0xE0 | table, vex]) for table in (1, 2, 3)]
        starts += [bytes([0x8F, 0xE0 | table, vex]) for table in (8, 9, 10)]
        starts += [bytes([0x62, 0xF0 | table, evex, 8 + 0x41 * long]) for table in (1, 2, 3, 5, 6)]
        for start, opcode, operand in itertools.product(starts, range(256), operands):
            yield start + bytes([opcode]) + operand


def test_every_instruction_needs_what_iced_x86_says():
    skipped = {Mnemonic.INVALID} | {getattr(Mnemonic, name) for name in LEFT_OUT}
    seen, wrong = set(), []
    for code in encodings():
        instruction = Decoder(64, code + bytes(8)).decode()
        if instruction.mnemonic in skipped or instruction.code in seen:
            continue
        seen.add(instruction.code)
        expected = closure(decode_one(code + bytes(8)).features) - {"avx512vl"}
        if closure(features_of(code + bytes(8))) - {"avx512vl"} != expected:
            wrong.append((code.hex(), str(instruction), set(expected), set(features_of(code))))
    assert not wrong, "\n".join(map(str, wrong))
    assert len(seen) > 3600


def test_kinds_that_need_no_feature_or_that_iced_x86_lacks():
    assert is_trap(bytes.fromhex("0f0b")) and is_trap(bytes.fromhex("670fb94002"))
    assert not is_trap(bytes.fromhex("660f380bc0"))  # pmulhrsw
    assert is_scalar_fma(bytes.fromhex("c4e271b900"))
    assert not is_scalar_fma(bytes.fromhex("c4e271b800"))
    assert features_of(bytes.fromhex("d55801c0")) == {"apxf"}
    assert features_of(b"") == set()
