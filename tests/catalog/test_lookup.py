import json

import pytest

from archflags.catalog.guests import find_guest
from archflags.catalog.lookup import cpu_named
from archflags.catalog.microarchs import find_microarch
from archflags.catalog.signatures import find_signature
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


@pytest.mark.parametrize("text", ["Apple M2 Pro", "Neoverse-N1", "Raspberry Pi 4", "POWER9"])
def test_another_architecture_is_called_so(text):
    with pytest.raises(ArchflagsError, match="not an x86-64 CPU"):
        cpu_named(text)


@pytest.mark.parametrize(
    ("text", "level"),
    [
        ("Intel Xeon 2670V2", 2),
        ("Xeon 2680 v4", 3),
        ("Xeon E5-2650L (Sandy Bridge)", 2),
        ("Xeon E5-2690 (Broadwell)", 2),
        ("Xeon Gold 6148 (Skylake)", 4),
        ("Xeon Gold 6148 (Haswell)", 3),
        ("AMD Rome 7742", 3),
        ("Xeon Gold 6148 20C 2.4GHz", 4),
        ("Dual AMD EPYC 9654 96C/192T 360W 384MB Cache", 4),
        ("Celeron 725C", 2),
        ("Intel64 Family 6 Model 94 Stepping 3", 2),
        ("Intel64 Family 6 Model 85 Stepping 7, GenuineIntel", 4),
        ("AMD64 Family 24 Model 0 Stepping 1, HygonGenuine", 3),
        ('Intel "Haswell" Generation', 3),
        ("EPYC-Milan-v4", 3),
        ("Icelake-Server-v9", 4),
        ("aws/t2", 2),
        ("m8in.large", 4),
        ("t8i.micro", 4),
    ],
)
def test_names_as_tools_and_dealers_write_them(text, level):
    assert level_of(cpu_named(text).features).number == level


@pytest.mark.parametrize(
    "text",
    [
        "AMD Ryzen 7 5700G with Radeon Graphics core2duo",
        "AMD A10-7850K Radeon R7, Pentium 4",
        "Xeon 99999 with an Ampere GPU",
    ],
)
def test_words_after_a_name_are_not_passed_over(text):
    with pytest.raises(ArchflagsError, match="unknown CPU"):
        cpu_named(text)


def test_family_and_model_promise_no_more_than_real_parts_have():
    rows = map(json.loads, shared("corpus/models.jsonl").read_text().splitlines())
    real = [row for row in rows if not row["virtual"]]
    found = [(row, find_signature(row["vendor"], row["family"], row["model"])) for row in real]
    assert sum(signature is not None for _, signature in found) > 0.99 * len(real)
    # One Gold 5118 was reported with AVX-512 switched off.
    assert [
        row["reports"]
        for row, signature in found
        if signature and level_of(signature.least.features).number > row["level"]
    ] == [1]


def test_very_long_text_gets_a_short_refusal():
    with pytest.raises(ArchflagsError, match="too long") as caught:
        cpu_named("xeon " * 10**6)
    assert len(str(caught.value)) < 300
