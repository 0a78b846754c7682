"""The readers against binutils."""

import re

import pytest

from archflags.audit.contents.tree import DiskTree
from archflags.binary.archive import read_members
from archflags.binary.arrays import dynamic_symbols
from archflags.binary.dynamic import is_executable, read_dynamic
from archflags.binary.file import ElfFile, ForeignError, MalformedError, open_elf
from archflags.binary.instructions import decode_one, is_scalar_fma_from_memory
from archflags.binary.notes import needed_level
from archflags.binary.symbols import function_at, read_relocations, read_symbols
from archflags.binary.unwind import unwind_ranges
from support import run
from support.binaries import LOOP, build

SOURCE = LOOP + "#include <math.h>\ndouble wave(double x) { return 2 * sin(x); }\n"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    flags = ["-lm", "-Wl,-soname,libx.so.1,-rpath,$ORIGIN:/opt/x,-z,x86-64-v3"]
    return build(tmp_path_factory.mktemp("elf") / "libx.so", SOURCE, *flags)


def test_symbols_agree_with_nm(library):
    listed = re.findall(r"(?m)^(\w+) [Tt] (\S+)", run("nm", library).stdout)
    ours = {(symbol.value, symbol.name) for symbol in read_symbols(open_elf(library))}
    assert listed and {(int(value, 16), name) for value, name in listed} <= ours


def test_the_function_at_an_address(library):
    elf = open_elf(library)
    top = next(symbol for symbol in read_symbols(elf) if symbol.name == "top")
    assert function_at(elf, top.value + top.size - 1).name == "top"
    assert function_at(elf, 1) is None
    assert elf.address_of(elf.offset_of(top.value)) == top.value


def test_dynamic_section_and_note(library):
    elf = open_elf(library)
    dynamic = read_dynamic(elf)
    assert (dynamic.soname, dynamic.runpath) == ("libx.so.1", ("$ORIGIN", "/opt/x"))
    assert ("libm.so.6", "GLIBC_2.2.5") in [need[:2] for need in dynamic.versions]
    assert "libm.so.6" in dynamic.needed and not is_executable(elf, dynamic)
    assert needed_level(elf) == "x86-64-v3"


def test_symbols_are_counted_without_section_headers(library):
    whole = open_elf(library)
    bare = ElfFile(bytes(whole.data[:40]) + bytes(8) + whole.data[48:], "bare")
    counts = [len(dynamic_symbols(elf, read_dynamic(elf).tags)[0]) for elf in (whole, bare)]
    assert not bare.sections and counts[0] == counts[1]


@pytest.mark.parametrize("flags", [[], ["-static"]])
def test_unwind_ranges_agree_with_readelf(tmp_path, flags):
    program = build(tmp_path / "program", "int main(void) { return 0; }", *flags)
    listed = re.findall(r"pc=(\w+)\.\.(\w+)", run("readelf", "-wf", program).stdout)
    ours = zip(*unwind_ranges(open_elf(program)), strict=True)
    assert set(ours) == {(int(start, 16), int(end, 16)) for start, end in listed}


def test_archive_members_and_their_relocations(tmp_path):
    names = ["a.o", "a name longer than sixteen bytes.o"]
    run("ar", "rcs", tmp_path / "x.a", *(build(tmp_path / name, SOURCE) for name in names))
    data = (tmp_path / "x.a").read_bytes()
    members = list(read_members(data, "x.a"))
    assert [member.name for member in members] == names
    elf = ElfFile(data, "member", members[1].offset, members[1].size)
    patches = read_relocations(elf, elf.section(".rela.text"))
    assert "sin" in [read_symbols(elf)[patch.symbol].name for patch in patches]


def test_foreign_and_truncated_files(library):
    data = library.read_bytes()
    with pytest.raises(ForeignError, match="AArch64"):
        ElfFile(data[:18] + b"\xb7\0" + data[20:], "x")
    with pytest.raises(MalformedError, match="section table runs past the end"):
        _ = ElfFile(data[:-100], "x").sections


@pytest.mark.parametrize(
    ("code", "text", "features"),
    [
        ("62f17f286f00", "vmovdqu8 (%rax),%ymm0", {"avx512bw", "avx512vl"}),
        ("f30fbdc7", "lzcnt %edi,%eax", {"lzcnt"}),
        ("f30fbcc7", "tzcnt %edi,%eax", set()),
        ("f30f1efa", "endbr64", set()),
        ("9f", "lahf", {"sahf"}),
    ],
)
def test_one_instruction(code, text, features):
    assert decode_one(bytes.fromhex(code)) == (text, len(code) // 2, features, False)


def test_traps_and_the_fma_that_qemu_gets_wrong():
    assert [decode_one(bytes.fromhex(code)).is_trap for code in ("0f0b", "670fb94002")] == [
        True
    ] * 2
    assert is_scalar_fma_from_memory(bytes.fromhex("c4e271b900"))
    assert not is_scalar_fma_from_memory(bytes.fromhex("c4e271b800"))


def test_bytes_that_are_no_instruction():
    assert decode_one(b"\xd5\x10\x01\xc0") is None


def test_links_resolve_inside_a_root(tmp_path):
    (tmp_path / "usr/lib").mkdir(parents=True)
    for link, target in {
        "lib": "/usr/lib",
        "usr/lib/a": "../../../../etc/b",
        "loop": "loop",
    }.items():
        (tmp_path / link).symlink_to(target)
    assert DiskTree(str(tmp_path)).resolve("/lib/a") == "/etc/b"
    assert DiskTree(str(tmp_path)).resolve("/lib/../x") == "/usr/x"
    assert DiskTree(str(tmp_path)).resolve("/loop") == "/"
