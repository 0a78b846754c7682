import json
import os
import re
import textwrap

import pytest

from archflags.errors import ArchflagsError
from archflags.fleet.capture import SIZE_LIMIT, parse_capture, read_capture
from archflags.fleet.flags import features_in
from archflags.isa.features import usable
from archflags.isa.levels import LEVELS, V1, V2, V3, V4
from support import shared
from support.captures import (
    BULLDOZER,
    CHINESE,
    CORE2,
    FRENCH,
    ICELAKE,
    NAME,
    cpuinfo,
    lscpu,
    lscpu_json,
)

SYSCTL = """\
machdep.cpu.vendor: GenuineIntel
machdep.cpu.brand_string: Intel(R) Core(TM) i7-4980HQ CPU @ 2.80GHz
machdep.cpu.family: 6
machdep.cpu.model: 70
machdep.cpu.features: FPU VME DE CX8 MMX FXSR SSE SSE2 SSE3 SSSE3 FMA CX16 SSE4.1 SSE4.2 x2APIC \
MOVBE POPCNT XSAVE AVX1.0 F16C
machdep.cpu.leaf7_features: RDWRFSGS BMI1 AVX2 BMI2
machdep.cpu.extfeatures: SYSCALL XD EM64T LAHF LZCNT
machdep.cpu.logical_per_package: 16
"""


def host(text):
    return parse_capture(text.encode(), "host")


def expected(flags):
    return usable(features_in(flags))


def hard_wrapped(text, width):
    lines = text.expandtabs().splitlines()
    return "".join(f"{line[i : i + width]}\n" for line in lines for i in range(0, len(line), width))


def mail_wrapped(text, width):
    options = {"break_long_words": False, "break_on_hyphens": False}
    return "".join(f"{textwrap.fill(line, width, **options)}\n" for line in text.splitlines())


def test_every_reference_capture_gives_its_level():
    for row in map(json.loads, shared("corpus/captures.jsonl").read_text().splitlines()):
        if row["level"]:
            found = read_capture(shared("corpus/captures") / row["file"])
            assert found.level == list(LEVELS)[row["level"] - 1], row["file"]
            assert usable(row["features"]) <= found.features, row["file"]


@pytest.mark.parametrize(
    "text",
    [
        cpuinfo(ICELAKE, ICELAKE),
        lscpu(ICELAKE),
        lscpu(ICELAKE, labels=CHINESE),
        lscpu(ICELAKE, labels=FRENCH),
        lscpu_json(ICELAKE),
        lscpu_json(ICELAKE, CHINESE, indent=3),
        lscpu_json(ICELAKE, CHINESE, indent=3, ensure_ascii=False),
        lscpu(ICELAKE) + cpuinfo(ICELAKE),
        lscpu_json(ICELAKE, indent=3) + "\n" + cpuinfo(ICELAKE),
    ],
    ids=range(9),
)
@pytest.mark.parametrize(
    "saved",
    [
        str,
        lambda text: "\N{BYTE ORDER MARK}" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\n\n"),
        lambda text: f"me@arm-lab:~$ lscpu | grep -e sse2 -e xop\n{text}\n[me@x ~]# grep xop x",
        lambda text: f"Here it is:\n```\n{text}\n```\nIt has no xop.\n",
        lambda text: textwrap.indent(text, "> > "),
        lambda text: text.replace("avx2", "\x1b[01;31m\x1b[Kavx2\x1b[m\x1b[K"),
    ],
    ids=["plain", "windows", "double-spaced", "prompts", "fenced", "quoted", "coloured"],
)
def test_layouts_and_ways_of_saving_give_the_same_host(text, saved):
    found = host(saved(text))
    assert found.features == expected(ICELAKE)
    assert found.level == V4
    assert (found.described, found.identity) == (NAME, ("GenuineIntel", 6, 106))
    assert not found.virtual and not found.notes


@pytest.mark.parametrize("flags", [ICELAKE, BULLDOZER], ids=["icelake", "bulldozer"])
@pytest.mark.parametrize(
    "wrapped",
    [
        lambda flags, width: lscpu(flags, width=width),
        lambda flags, width: re.sub(r"(?m) +$", "", lscpu(flags, width=width)),
        lambda flags, width: re.sub(r"(?m)^ +| +$", "", lscpu(flags, width=width)),
        lambda flags, width: hard_wrapped(cpuinfo(flags, flags), width),
        lambda flags, width: hard_wrapped(lscpu_json(flags, indent=3), width),
        lambda flags, width: mail_wrapped(cpuinfo(flags, flags), width),
        lambda flags, width: textwrap.indent(mail_wrapped(lscpu(flags), width), "> "),
    ],
    ids=["lscpu", "trimmed", "unindented", "terminal", "json", "mail", "reply"],
)
def test_any_width(flags, wrapped):
    for width in range(8, 133):
        assert host(wrapped(flags, width)).features == expected(flags), width


def test_a_broken_unknown_flag_is_not_taken_for_its_pieces():
    flags = CORE2.replace("cx16", "popcnt_next cx16")
    for width in range(8, 60):
        assert "popcnt" not in host(lscpu(flags, width=width)).features, width


def test_a_core_that_differs_counts_wherever_it_is():
    lesser = ICELAKE.replace("avx512bw", "avx512xx")
    for position in range(12):
        cores = [ICELAKE] * 12
        cores[position] = lesser
        found = host(cpuinfo(*cores))
        assert found.level == V3
        assert "differ" in found.notes[0]
        assert host(mail_wrapped(cpuinfo(*cores), 70)).level == V3


@pytest.mark.parametrize(
    "text",
    [
        cpuinfo(ICELAKE, ICELAKE) + lscpu(CORE2) + cpuinfo(ICELAKE, ICELAKE),
        cpuinfo(ICELAKE, ICELAKE)[:-1] + f"{CORE2}\n\n" + cpuinfo(ICELAKE),
        lscpu_json(ICELAKE, indent=3) + "\n" + lscpu(CORE2, width=30),
        lscpu_json(ICELAKE) + lscpu_json(CORE2),
        f"{ICELAKE}\n{CORE2}\n",
        f"node1: flags : {ICELAKE}\nnode2: flags : {CORE2}\n",
    ],
    ids=range(6),
)
def test_several_outputs_in_one_file_are_intersected(text):
    assert host(text).features == expected(CORE2)


def test_a_second_machine_without_flags_is_not_overlooked():
    with pytest.raises(ArchflagsError, match="several CPU models"):
        host(lscpu(ICELAKE) + lscpu("", name="Intel(R) Xeon(R) CPU E5440 @ 2.83GHz"))


@pytest.mark.parametrize("flags", [ICELAKE, BULLDOZER], ids=["icelake", "bulldozer"])
def test_text_that_is_cut_short_never_gains_a_feature(flags):
    text = cpuinfo(flags, name="Unheard-of CPU")
    for end in range(len(text)):
        try:
            found = host(text[:end])
        except ArchflagsError:
            continue
        assert found.features <= expected(flags), text[:end]
        assert found.features == expected(flags) or "cut short" in found.notes[0], text[:end]


@pytest.mark.parametrize(
    "text",
    [
        f"Flags: {CORE2}\nit has no avx2 or popcnt\n",
        f"Flags: {CORE2}\npopcnt: no\n",
        f"$ grep popcnt /proc/cpuinfo\n{CORE2}\n$ grep popcnt /proc/cpuinfo\n",
        "\n".join(sorted(CORE2.split())),
        " ".join(cpuinfo(CORE2).split()),
    ],
    ids=["prose", "label", "commands", "sorted", "one-line"],
)
def test_only_the_list_itself_counts(text):
    assert host(text).features == expected(CORE2)


def test_sysctl():
    found = host(SYSCTL)
    assert found.features == LEVELS[V3] | {"fsgsbase"}
    assert found.identity == ("GenuineIntel", 6, 70)
    assert host(SYSCTL.replace(": ", " = ")) == found
    for width in range(28, 100):
        assert host(hard_wrapped(SYSCTL, width)).features == found.features, width
    assert host(SYSCTL + SYSCTL.replace(" AVX2", "")).level == V2
    assert host(SYSCTL.replace("F16C", "F16C VMM")).virtual


def test_flags_beat_the_model_name():
    found = host(cpuinfo(f"{CORE2} hypervisor"))
    assert (found.level, found.virtual, found.described) == (V1, True, NAME)


@pytest.mark.parametrize("width", [10_000, 24])
def test_with_no_flags_the_model_name_decides_and_a_note_says_so(width):
    found = host(lscpu("", labels=CHINESE, width=width))
    assert found.level == V4
    assert "no flags" in found.notes[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lscpu("") + "Hypervisor vendor: KVM\n", "hypervisor"),
        (lscpu("", labels=FRENCH) + "Constructeur d'hyperviseur : VMware\n", "hypervisor"),
        (lscpu("", name="Intel Xeon Processor (Cascadelake)"), "hypervisor"),
        (lscpu("", name="Unheard-of CPU"), "'Unheard-of CPU' is unknown"),
        ("", "no x86-64 CPU flags"),
        ("ssh: connect to host node1 port 22: Connection refused\n", "no x86-64 CPU flags"),
        (cpuinfo(CORE2.replace(" lm", "")), "32-bit"),
        ("Architecture: aarch64\nFlags: fp asimd aes sha2\n", "aarch64"),
        (f"{CHINESE[0]} loongarch64\n{CHINESE[5]} cpucfg lam ual fpu lsx\n", "loongarch64"),
        ('{"lscpu": [{"field": "Architecture:", "data": "ppc64le"}]}', "ppc64le"),
        ("processor\t: 0\nFeatures\t: fp asimd aes\nCPU implementer\t: 0x41\n", "aarch64"),
        ("processor\t: 0\ncpu\t\t: POWER9 (raw), altivec supported\n", "ppc64le"),
        ("processor\t: 0\nhart\t\t: 1\nisa\t\t: rv64imafdc\n", "riscv64"),
        ("vendor_id       : IBM/S390\nfeatures\t: esan3 zarch\n", "s390x"),
        ("machdep.cpu.brand_string: Apple M2\n", "aarch64"),
        (cpuinfo(ICELAKE) + "Architecture: aarch64\n", "aarch64"),
    ],
    ids=range(16),
)
def test_errors_name_the_file_and_the_cause(tmp_path, text, cause):
    path = tmp_path / "node1.txt"
    path.write_text(text, encoding="utf-8")
    with pytest.raises(ArchflagsError, match=f"node1.txt: .*{cause}"):
        read_capture(path)


def test_a_32_bit_system_on_a_64_bit_cpu_gets_a_note():
    assert "system is not" in host(lscpu(CORE2).replace("x86_64", "i686")).notes[0]


def test_labels_may_be_in_any_legacy_encoding_but_utf_16_is_named():
    assert parse_capture(lscpu(ICELAKE, labels=CHINESE).encode("gbk"), "host").level == V4
    assert parse_capture(lscpu(ICELAKE, labels=FRENCH).encode("latin-1"), "host").level == V4
    with pytest.raises(ArchflagsError, match="UTF-16"):
        parse_capture(lscpu(ICELAKE).encode("utf-16"), "host")


def test_the_host_is_named_after_the_file(tmp_path):
    (tmp_path / "node 1.example.txt").write_text(lscpu(CORE2))
    assert read_capture(tmp_path / "node 1.example.txt").name == "node 1.example"


def test_endless_and_huge_files_are_refused(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "zero").symlink_to("/dev/zero")
    for name in ("fifo", "zero", "."):
        with pytest.raises(ArchflagsError, match="not a regular file"):
            read_capture(tmp_path / name)
    (tmp_path / "huge").touch()
    os.truncate(tmp_path / "huge", SIZE_LIMIT + 1)
    with pytest.raises(ArchflagsError, match="over the limit"):
        read_capture(tmp_path / "huge")


def test_the_limit_on_text_spares_cores_that_repeat():
    assert host(cpuinfo(*[ICELAKE] * 4096)).level == V4
    assert host(f"processor: 0\nflags: {CORE2}\nbugs:\n\n" * 3).features == expected(CORE2)
    with pytest.raises(ArchflagsError, match="over the limit of 2 MiB"):
        host(lscpu(ICELAKE) * 4096)
