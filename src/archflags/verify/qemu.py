"""Finding qemu-user, and asking it what it can do.

One tiny program answers both questions. It prints the CPUID leaves of qemu's fullest model, then
faults with known values in RIP and RSP, which shows where this qemu keeps them. It runs as any
command would, so it also proves that children can be followed and faults seen.
"""

from __future__ import annotations

import os
import platform
import shutil
import struct
from typing import NamedTuple

from archflags.errors import ArchflagsError
from archflags.isa.features import FEATURES, Features, usable
from archflags.toolchain.ptrace import Thread, memory_file
from archflags.verify.launch import Command
from archflags.verify.parallel import in_processes
from archflags.verify.supervisor import Emulation, RegisterOffsets, Supervisor

_BASE, _HEADERS = 0x400000, 64 + 56
_MARKER = 0x1122334455667788
_STATE_SEARCHED = 1024
_PUSHED = ("edx", "ecx", "ebx", "eax")
_LEAVES = sorted({(0, 0), (0x80000000, 0)} | {feature.cpuid[:2] for feature in FEATURES.values()})


class Qemu(NamedTuple):
    path: str
    #: Every feature that it can emulate.
    features: Features
    offsets: RegisterOffsets


def find_qemu() -> Qemu:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise ArchflagsError("verify needs Linux on x86-64", "Use `archflags audit` here.")
    path = shutil.which("qemu-x86_64") or shutil.which("qemu-x86_64-static")
    if path is None:
        raise ArchflagsError(
            "qemu-x86_64 is not on PATH",
            "Install qemu-user: `sudo apt install qemu-user` on Debian and Ubuntu.",
        )
    return in_processes([_Interview(os.path.abspath(path)).ask], jobs=1)[0]


class _Interview(Supervisor):
    def __init__(self, path: str) -> None:
        self._path = path
        self._program = _program()
        self._state = b""
        command = Command([memory_file(self._program)], {}, timeout=60)
        super().__init__(command, Emulation(path, "max", RegisterOffsets(0, 0)))

    def _faulted(self, thread: Thread, number: int, state: int, offsets: RegisterOffsets) -> None:
        self._state = thread.read(state, _STATE_SEARCHED)

    def ask(self) -> Qemu:
        output = self.run().output
        values = (_BASE + len(self._program) - 2, _MARKER)
        offsets = RegisterOffsets(*(self._state.find(struct.pack("Q", value)) for value in values))
        if min(offsets) < 0:
            raise ArchflagsError(
                f"{self._path} does not report illegal instructions",
                "Use a qemu-user built with the `log` trace backend, such as Debian's or Ubuntu's.",
            )
        return Qemu(self._path, _features_in(output), offsets)


def _program() -> bytes:
    code = b""
    for leaf, subleaf in reversed(_LEAVES):
        # mov $leaf, %eax; mov $subleaf, %ecx; cpuid; push %rax, %rbx, %rcx, %rdx
        code += struct.pack("<BIBI", 0xB8, leaf, 0xB9, subleaf) + bytes.fromhex("0fa2 50535152")
    # write(1, %rsp, size)
    code += bytes.fromhex("b801000000 89c7 4889e6 ba") + struct.pack("<I", 32 * len(_LEAVES))
    # syscall; mov $marker, %rsp; ud2
    code += bytes.fromhex("0f05 48bc") + struct.pack("<Q", _MARKER) + bytes.fromhex("0f0b")
    size = _HEADERS + len(code)
    # elf(5): an ET_EXEC for EM_X86_64 with one readable, executable PT_LOAD.
    header = struct.pack(
        "<16sHHIQQ12xHHH6x", b"\x7fELF\2\1\1", 2, 62, 1, _BASE + _HEADERS, 64, 64, 56, 1
    )
    return header + struct.pack("<II6Q", 1, 5, 0, _BASE, _BASE, size, size, 0x1000) + code


def _features_in(output: bytes) -> Features:
    rows = struct.iter_unpack("4Q", output[: 32 * len(_LEAVES)])
    leaves = {
        leaf: dict(zip(_PUSHED, row, strict=True)) for leaf, row in zip(_LEAVES, rows, strict=True)
    }
    found = []
    for feature in FEATURES.values():
        leaf, subleaf, register, bit = feature.cpuid
        exists = leaf <= leaves[leaf & 0x80000000, 0]["eax"]
        if feature.qemu and exists and leaves[leaf, subleaf][register] >> bit & 1:
            found.append(feature.name)
    return usable(found)
