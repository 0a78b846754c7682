import json

import pytest

from archflags.catalog.guests import find_guest
from archflags.catalog.lookup import cpu_named
from archflags.catalog.microarchs import find_microarch
from archflags.errors import ArchflagsError
from archflags.isa.levels import LEVELS, level_of
from support import shared


@pytest.mark.parametrize(
    ("text", "level", "virtual"),
    [
        ("x86-64-v3", "x86-64-v3", False),
        ("skylake", "x86-64-v3", False),
        (" Skylake-AVX512\r", "x86-64-v4", False),
        ("Rome", "x86-64-v3", False),
        ("Intel Xeon Sapphire Rapids", "x86-64-v4", False),
        ("Xeon Gold 5320", "x86-64-v4", False),
        ("Core 2 Duo", "x86-64", False),
        ("core2duo", "x86-64", True),
        ("Skylake-Server", "x86-64-v4", True),
        ("Common KVM processor", "x86-64", True),
        ("AMD EPYC Processor", "x86-64-v3", True),
        ("aws/c5", "x86-64-v4", False),
        ("c5.large", "x86-64-v4", False),
    ],
)
def test_every_kind_of_name(text, level, virtual):
    cpu = cpu_named(text)
    assert (level_of(cpu.features), cpu.virtual) == (level, virtual)


@pytest.mark.parametrize("name", ["Haswell", "Westmere", "Icelake-Server", "SapphireRapids"])
def test_a_name_that_gcc_and_qemu_both_use_gets_what_both_mean(name):
    hardware, guest = find_microarch(name).features, find_guest(name).features
    assert hardware != guest
    assert cpu_named(name).features == hardware & guest
    assert cpu_named(name.lower()).features == hardware


def test_no_qemu_model_or_its_string_is_promised_too_high_a_level():
    for row in map(json.loads, shared("corpus/qemu-models.jsonl").read_text().splitlines()):
        if row["name"] != "max" and "avx512f" not in row["not_emulated"]:
            for text in (row["name"], row["brand"]):
                assert level_of(cpu_named(text).features) <= list(LEVELS)[row["level"] - 1], text


@pytest.mark.parametrize(
    ("text", "near"),
    [
        ("skylak", "skylake"),
        ("Xenon Gold 5320", "xeon gold 5320"),
        ("3700X", "ryzen 3700x"),
        ("7763", "epyc 7763"),
        ("Intel(R) Xeon(R) Gold 6930 CPU @ 2.00GHz", "intel xeon gold"),
        ("kvm46", "kvm64"),
    ],
)
def test_an_unknown_name_gets_near_names_and_the_way_out(text, near):
    with pytest.raises(ArchflagsError, match="unknown CPU") as caught:
        cpu_named(text)
    assert near in caught.value.hint
    assert "capture" in caught.value.hint


@pytest.mark.parametrize("text", ["Pentium Skylake", "Celeron Haswell", "native", ""])
def test_a_name_is_never_guessed(text):
    with pytest.raises(ArchflagsError, match="unknown CPU"):
        cpu_named(text)


@pytest.mark.parametrize("text", ["Apple M2 Pro", "Neoverse-N1", "AWS Graviton3", "POWER9"])
def test_another_architecture_is_called_so(text):
    with pytest.raises(ArchflagsError, match="not an x86-64 CPU"):
        cpu_named(text)


def test_very_long_text_gets_a_short_refusal():
    with pytest.raises(ArchflagsError, match="too long") as caught:
        cpu_named("xeon " * 10**6)
    assert len(str(caught.value)) < 300
