"""Programs that refuse every CPU but Intel's, whatever its features."""

from __future__ import annotations

from iced_x86 import Code, Register, RegisterExt

from archflags.audit.code.checks import Checks
from archflags.audit.code.flow import read_flow
from archflags.audit.code.opcodes import CPUID
from archflags.binary.arrays import distinct
from archflags.binary.file import ElfFile

_REFUSAL = "__intel_new_feature_proc_init"
_NUMBERS = (Code.MOV_R32_IMM32, Code.MOV_RM64_IMM32, Code.MOV_R64_IMM64)
#: The first word of "GenuineIntel", as CPUID returns it.
_GENU = int.from_bytes(b"Genu", "little")
#: From the function that `main` calls down to the one that reads CPUID.
_DEPTH = 3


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


def refuses_other_vendors(checks: Checks, main: int) -> bool:
    """Under `-x`, Intel's compilers open `main` with a call that is passed a mask of features.

    That ends the program if the CPU lacks one, and it takes other vendors' CPUs to have none.
    """
    graph, image = checks.graph, checks.graph.image
    opening = next(iter(read_flow(graph, main).values()))
    if not opening.calls:
        return False
    site, callee = next(iter(opening.calls.items()))
    if not any(
        found.ip < site
        and found.code in _NUMBERS
        and RegisterExt.full_register(found.op0_register) == Register.RSI
        and found.immediate(1)
        for found in opening.instructions
    ):
        return False
    if name := image.imports.get(callee) or image.place(callee).function:
        return name == _REFUSAL
    if callee not in graph.functions.entries:
        return False
    near = graph.numbers([callee])
    for _ in range(_DEPTH):
        near = distinct(near, graph.uses.of_all(near))
    return any(_asks_vendor(checks, function) for function in near.tolist())
