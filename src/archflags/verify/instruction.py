"""Naming the instruction at a fault, and the function that holds it."""

from __future__ import annotations

import re
import shutil
import subprocess
from typing import NamedTuple

from archflags.elf.file import open_elf
from archflags.elf.symbols import function_at
from archflags.errors import ArchflagsError
from archflags.isa.features import Features
from archflags.verify import opcodes
from archflags.verify.shared_files import memory_file

#: The longest that an instruction can be.
LONGEST = 15


class Fault(NamedTuple):
    #: None for code that was made at run time.
    file: str | None
    function: str | None
    #: The address in the file, as objdump and addr2line count; otherwise the one in memory.
    address: int | None
    #: None where SIGILL was sent, and no instruction raised it.
    instruction: str | None
    features: Features = frozenset()
    #: A trap that a compiler put there, which no CPU runs.
    deliberate: bool = False


def describe(code: bytes, address: int, file: str | None, offset: int) -> Fault:
    function = None
    if file is not None:
        try:
            elf = open_elf(file)
            address = elf.address_of(offset) or offset
            symbol = function_at(elf, address)
            function = symbol and _demangled(symbol.name)
        except (ArchflagsError, OSError):  # Deleted since it was loaded, or not ELF.
            address = offset
    text, features = _decode(code)
    return Fault(file, function, address, text, features, opcodes.is_trap(code))


def _decode(code: bytes) -> tuple[str, Features]:
    try:
        from archflags.elf.instructions import decode_one
    except ImportError:  # The audit extra is not installed.
        decoded = None
    else:
        decoded = decode_one(code)
    if decoded:
        return decoded.text, decoded.features
    listing = _binutils("objdump", "-D", "-b", "binary", "-m", "i386:x86-64", memory_file(code))
    first = re.search(r"^ +0:\t.*\t([^(#\n][^#\n]*)", listing, re.MULTILINE)
    text = " ".join(first[1].split()) if first else f"bytes {code[:8].hex(' ')} ..."
    return text, opcodes.features_of(code)


def _demangled(name: str) -> str:
    return (name.startswith(("_Z", "_R")) and _binutils("c++filt", name).strip()) or name


def _binutils(program: str, *arguments: str) -> str:
    """What the tool prints, or nothing if it is not installed: it only improves the wording."""
    if shutil.which(program) is None:
        return ""
    command = [program, *arguments]
    return subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
