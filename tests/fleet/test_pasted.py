"""Flags and CPUs as tools other than Linux's own print them."""

import pytest
import yaml

from archflags.errors import ArchflagsError
from archflags.fleet.capture import parse_capture, read_capture
from archflags.fleet.flags import features_in
from archflags.isa.features import usable
from archflags.isa.levels import level_of
from support import need, run, shared
from support.captures import CORE2, ICELAKE, NAME, cpuinfo

NEHALEM = "fpu sse2 pni ssse3 sse4.1 popcnt cx16 lahf_lm"
INXI = "CPU:\n  Info: model: {} bits: 64\n  Flags: avx {} ht lm sse sse2 sse3 sse4_1 sse4_2 ssse3\n"


def host(text):
    return parse_capture(text.encode(), "host")


@pytest.mark.parametrize(
    ("march", "level"), [("core2", 1), ("nehalem", 2), ("haswell", 3), ("skylake-avx512", 4)]
)
def test_gccs_list_of_options_gives_the_level_that_it_enables(march, level):
    text = run(need("gcc"), f"-march={march}", "-Q", "--help=target", env={"LC_ALL": "C"}).stdout
    for pasted in (text, " ".join(text.split()), yaml.safe_load(yaml.dump(text))):
        assert level_of(usable(features_in(pasted))).number == level
    assert host(text).level.number == level
    translated = text.replace("[disabled]", "[aus]")
    assert level_of(usable(features_in(translated))).number <= level


@pytest.mark.parametrize(
    "denial",
    [
        *("sse4.2=off", "!sse4.2", "SSE4.2 = 0", "sse4_2: false", '"sse4.2": false', "[SSE4.2]"),
        *("no-sse4.2", "no sse4.2", "sse4.2 (disabled)", "sse4.2 - Supports SSE4.2", "^sse4.2"),
        *("sse4.2 -sse4.2", "-msse4.2 -mno-sse4.2", "sse4.2=n", "sse4.2?"),
    ],
)
def test_a_flag_that_is_denied_is_absent(denial):
    assert "sse4.2" not in features_in(f"{NEHALEM} {denial}")
    assert host(f"Flags: {NEHALEM} {denial}\n").level.number == 1


@pytest.mark.parametrize("mention", ["sse4.2=on", "+sse4.2", "sse4.2: yes", "-msse4.2 [enabled]"])
def test_a_flag_that_is_affirmed_is_there(mention):
    assert "sse4.2" in features_in(f"{NEHALEM} {mention}")


@pytest.mark.parametrize(
    ("name", "level"),
    {
        "inxi": 3,
        "py-cpuinfo-windows": 3,
        "brackets": 2,
        "neofetch": 2,
        "coreinfo": 2,
        "py-cpuinfo-dict": 2,
        "windows-processor": 2,
        "dmidecode": 3,
        "freebsd-guest": 2,
    }.items(),
)
def test_the_output_of_other_tools(name, level):
    assert read_capture(shared("inputs/pastes") / f"{name}.txt").level.number == level


@pytest.mark.parametrize(
    ("text", "level"),
    [
        (INXI.format("AMD EPYC 7763", "avx2"), 3),
        (f"{NAME}\n", 4),
        (f"Name{' ' * 40}NumberOfCores\n{NAME}  26\n", 4),
        ("CPU: AMD Ryzen 7 5700G (16) @ 4.67 GHz\nGPU: Intel Xeon E3-1200 v3 Processor\n", 3),
        ("PROCESSOR_IDENTIFIER=Intel64 Family 6 Model 94 Stepping 3, GenuineIntel\n", 2),
        (f"Name: {NAME}\nName: Intel(R) Xeon(R) CPU           E5440  @ 2.83GHz\n", 1),
        (f"Host: arm64\nCPU: {NAME}\n", 4),
    ],
    ids=range(7),
)
def test_the_model_name_decides_and_a_note_says_so(text, level):
    found = host(text)
    assert found.level.number == level
    assert "model name decides" in found.notes[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (INXI.format("AMD EPYC 7763", ""), "partial"),
        ("Machine: Type: Kvm\n" + INXI.format("AMD EPYC 7763", "avx2"), "partial.*hypervisor"),
        ("Flags: sse sse2 sse3 ssse3 sse4_1 sse4_2 avx avx2\n", "partial"),
        (cpuinfo("fpu tsc cx8 sse sse2 lm pni ssse3 sse4_1 sse4_2 xsave osxsave avx"), "partial"),
        (f"Host: VMware Virtual Platform\nCPU: {NAME}\n", "hypervisor"),
        ("CPU: QEMU Virtual CPU version 2.5+\n", "hypervisor"),
        (f"CPU: {NAME}\nCPU: Intel Xeon Gold 6930\n", "unknown"),
        (cpuinfo(ICELAKE).partition("fpu")[0], "cut short before its flags"),
        (f"archflags capture: 1\nmodel name: {NAME}\n", "cut short before its flags"),
        (f"Byte Order: Little Endian\nModel name: {NAME}\n", "cut short before its flags"),
    ],
    ids=range(10),
)
def test_text_that_does_not_settle_the_level(text, cause):
    with pytest.raises(ArchflagsError, match=cause):
        host(text)


@pytest.mark.parametrize(
    ("name", "masked"),
    [
        ("Intel(R) Xeon(R) CPU 5160 @ 3.00GHz", False),
        ("Intel(R) Core(TM)2 Duo CPU     T7700  @ 2.40GHz", True),
        ("Common KVM processor", True),
        (NAME, True),
    ],
)
def test_a_guest_is_masked_unless_its_hardware_is_the_limit(name, masked):
    assert host(cpuinfo(f"{CORE2} hypervisor", name=name)).masked == masked
