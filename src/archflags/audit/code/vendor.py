"""Programs that refuse every CPU but Intel's, whatever its features."""

from __future__ import annotations

from iced_x86 import Code, Register, RegisterExt

from archflags.audit.code.checks import Checks
from archflags.audit.code.flow import read_flow
from archflags.audit.code.opcodes import CPUID
from archflags.binary.arrays import distinct
from archflags.binary.file import ElfFile
from archflags.isa.features import Features

_REFUSAL = "__intel_new_feature_proc_init"
_NUMBERS = (Code.MOV_R32_IMM32, Code.MOV_RM64_IMM32, Code.MOV_R64_IMM64)
#: The first word of "GenuineIntel", as CPUID returns it.
_GENU = int.from_bytes(b"Genu", "little")
#: From the function that `main` calls down to the one that reads CPUID.
_DEPTH = 3
#: The `_FEATURE_` bits of Intel's immintrin.h, as far as the levels go.
_BITS = {
    "sse3": 7, "ssse3": 8, "sse4.1": 9, "sse4.2": 10, "movbe": 11, "popcnt": 12, "f16c": 15,
    "avx": 16, "fma": 18, "bmi": 19, "lzcnt": 20, "avx2": 23, "avx512dq": 24, "avx512f": 27,
    "avx512cd": 34, "avx512bw": 37, "avx512vl": 38,
}  # fmt: skip


def _asks_vendor(checks: Checks, function: int) -> bool:
    functions = checks.graph.functions
    return CPUID in functions.needs(function) and any(
        found.immediate32 == _GENU for found in functions.decode(function)
    )


def has_intel_runtime(elf: ElfFile) -> bool:
    """Whether the file holds or imports the code that does the refusing. This is quick to tell."""
    places = filter(None, map(elf.section, (".dynstr", ".rodata")))
    return any(
        elf.find(text, section.offset, section.offset + section.size) >= 0
        for section in places
        for text in (_REFUSAL.encode(), b"the processor support Intel(R)")
    )


def _is_refusal(checks: Checks, callee: int) -> bool:
    graph, image = checks.graph, checks.graph.image
    if callee not in graph.functions.entries:
        return image.imports.get(callee) == _REFUSAL
    if name := image.place(callee).function:
        return name == _REFUSAL
    near = graph.numbers([callee])
    for _ in range(_DEPTH):
        near = distinct(near, graph.uses.of_all(near))
    return any(_asks_vendor(checks, function) for function in near.tolist())


def demanded_of_intel(checks: Checks, main: int) -> Features | None:
    """Under `-x`, Intel's compilers open `main` with a call that is passed a mask of features.

    That ends the program if the CPU lacks one, and it takes other vendors' CPUs to have none.
    """
    opening, mask = next(iter(read_flow(checks.graph, main).values())), 0
    for found in opening.instructions:
        if found.ip in opening.calls:
            if not (mask and _is_refusal(checks, opening.calls[found.ip])):
                break
            return frozenset(name for name, bit in _BITS.items() if mask >> bit & 1)
        if RegisterExt.full_register(found.op0_register) == Register.RSI:
            mask = found.immediate(1) if found.code in _NUMBERS else 0
    return None
