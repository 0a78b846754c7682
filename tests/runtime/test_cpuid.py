"""Tier selection on a faked CPUID, so that AVX-512 is covered on any machine."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from archflags.fleet.model import MOST_TIERS
from archflags.isa.features import ALWAYS, FEATURES
from archflags.isa.levels import Target
from archflags.runtime.selection import cpu_code, tier_labels
from support import need, run, write

NAMES = [
    "x86-64-v4+avx512vnni+avx512bf16+aes",
    "x86-64-v4+avx512vnni+aes",
    "x86-64-v4+aes",
    "x86-64-v3+avxvnni+aes",
    "x86-64-v3+aes",
    "x86-64-v2+aes",
]
TARGETS = [Target.parse(name) for name in NAMES]
EVERYTHING = TARGETS[0].features | TARGETS[3].features

# Arguments: XCR0, then leaf, subleaf, register and value for each word that is not zero.
FAKE = """
#include <stdio.h>
#include <stdlib.h>
#define ARCHFLAGS_OWN_CPUID
static char **words;
static unsigned number(char *text) { return strtoul(text, 0, 0); }
static void archflags_cpuid(unsigned leaf, unsigned subleaf, unsigned out[4]) {
  out[0] = out[1] = out[2] = out[3] = 0;
  for (char **word = words + 2; *word; word += 4)
    if (number(word[0]) == leaf && number(word[1]) == subleaf)
      out[number(word[2])] |= number(word[3]);
}
static unsigned archflags_xcr0(void) {
  unsigned out[4];
  archflags_cpuid(1, 0, out);
  if (!(out[2] >> 27 & 1)) abort();
  return number(words[1]);
}
static int archflags_may_use_amx(void) {
  fputs("asked", stderr);
  return !getenv("REFUSED");
}
#include "cpu.h"
int main(int count, char **given) {
  char missing[ARCHFLAGS_MISSING_SIZE];
  words = given;
  archflags_missing(missing);
  printf("%d %s", archflags_best_tier(), missing);
}
"""


@pytest.fixture(scope="module")
def pick(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("fake"), {"fake.c": FAKE, "cpu.h": cpu_code(TARGETS)})
    run(need("gcc"), "-O1", "fake.c", "-o", "fake", cwd=folder)

    def pick(features=EVERYTHING, cap="", xcr0=0xE7, osxsave=1, leaves=0x20, subleaves=1):
        words = [0, 0, 0, leaves, 0x80000000, 0, 0, 0x80000008, 7, 0, 0, subleaves]
        words += [1, 0, 2, osxsave << 27]
        for leaf, subleaf, register, bit in (FEATURES[name].cpuid for name in features):
            words += [leaf, subleaf, "abcd".index(register[1]), 1 << bit]
        result = run(folder / "fake", xcr0, *words, env={"ARCHFLAGS_TIER": cap})
        index, _, missing = result.stdout.partition(" ")
        return (NAMES[int(index)] if index != "-1" else f"lacks {missing}") + result.stderr[:25]

    return pick


@given(st.sets(st.sampled_from(sorted(EVERYTHING - ALWAYS)), max_size=2))
def test_the_best_tier_whose_every_feature_is_there(pick, masked):
    able = [name for name in NAMES if not Target.parse(name).features & masked]
    picked = pick(EVERYTHING - masked)
    if able:
        assert picked == able[0]
    else:
        assert set(picked.removeprefix("lacks ").split(", ")) == masked & TARGETS[-1].features


@pytest.mark.parametrize(
    ("machine", "expected"),
    [
        ({"xcr0": 0x07}, 3),
        ({"xcr0": 0x67}, 3),
        ({"xcr0": 0x03}, 5),
        ({"osxsave": 0}, 5),
        ({"leaves": 6}, 5),
        ({"subleaves": 0}, 1),
    ],
)
def test_bits_count_only_with_the_systems_support_and_in_leaves_that_exist(pick, machine, expected):
    assert pick(**machine) == NAMES[expected]


@pytest.mark.parametrize(
    ("cap", "expected"),
    [
        *zip(NAMES, range(6), strict=True),
        (" ", 0),
        ("x86-64-v4", 2),
        ("x86-64-v3", 4),
        ("X86_64_V3\r", 4),
        ("x86-64", 5),
        ("x86-64-v1", 5),
        ("x86-64-v4+amx-tile+avx512_vnni", 1),
        ("x86-64-v4+avx512vni", 2),
    ],
)
def test_the_cap(pick, cap, expected):
    assert pick(cap=cap) == NAMES[expected]
    assert pick(TARGETS[-1].features, cap=cap) == NAMES[-1]


@pytest.mark.parametrize("cap", ["x86-64-v5", "avx2", "x86-64-v", "+avx2", "é" * 50])
def test_a_misspelt_cap_gives_the_baseline_and_says_so(pick, cap):
    assert pick(cap=cap) == NAMES[-1] + "archflags: ARCHFLAGS_TIER"


def test_labels_are_short_and_distinct():
    labels = " ".join(tier_labels(TARGETS)).replace("x86_64_", "")
    assert labels == "v4_plus2 v4_plus v4 v3_plus v3 v2"


def test_every_tier_that_a_fleet_may_list_has_a_bit():
    assert f"{(2 << MOST_TIERS) - 1:#x}}}" in cpu_code(TARGETS[-1:] * (MOST_TIERS + 1))
    assert MOST_TIERS < 32


def test_an_amx_tier_needs_the_kernels_permission(tmp_path):
    targets = [Target.parse(name) for name in ("x86-64-v3+amx-int8", "x86-64-v3", "x86-64")]
    write(tmp_path, {"fake.c": FAKE, "cpu.h": cpu_code(targets)})
    words = [0, 0, 0, 7, 0x80000000, 0, 0, 0x80000008, 1, 0, 2, 1 << 27]
    for leaf, subleaf, register, bit in (FEATURES[name].cpuid for name in targets[0].features):
        words += [leaf, subleaf, "abcd".index(register[1]), 1 << bit]

    def pick(*flags, **environment):
        run(need("gcc"), *flags, "fake.c", "-o", "fake", cwd=tmp_path)
        result = run(tmp_path / "fake", 0x60007, *words, env=environment)
        return result.stdout + result.stderr

    assert pick() == "0 asked"
    assert pick(REFUSED=1) == "1 asked"
    assert pick(ARCHFLAGS_TIER="x86-64-v3") == pick("-DARCHFLAGS_BEFORE_EXEC") == "1 "
