import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from archflags.errors import ArchflagsError
from archflags.isa.features import ALWAYS, FEATURES, closure, feature_named, usable
from archflags.isa.levels import LEVELS, V1, Target, level_of
from archflags.text import parse_version
from archflags.toolchain.identify import identify
from support import need, run
from support.plans import COMPILERS, enabled_by

feature_sets = st.frozensets(st.sampled_from(sorted(FEATURES)))


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("pni", "sse3"),
        ("abm", "lzcnt"),
        ("lahf_lm", "sahf"),
        ("SSE4_2", "sse4.2"),
        ("AVX-512F", "avx512f"),
        ("-mbmi2", "bmi2"),
        ("sha_ni", "sha"),
        ("avx512_vnni", "avx512vnni"),
    ],
)
def test_spellings(spelling, name):
    assert feature_named(spelling) == name


def test_an_unknown_feature_suggests_a_near_one():
    with pytest.raises(ArchflagsError, match="avx512vnni"):
        feature_named("avx512vni")


def test_avx_does_not_count_without_xsave():
    features = usable(LEVELS["x86-64-v4"] - {"xsave"})
    assert level_of(features) == "x86-64-v2"
    assert not {"avx", "avx2", "fma", "avx512f"} & features


@given(feature_sets)
def test_what_is_usable_holds_all_that_it_implies(features):
    assert closure(usable(features)) == usable(features) <= features | ALWAYS


@given(feature_sets)
def test_a_target_reads_its_own_name(features):
    target = Target.covering(features)
    assert Target.parse(target.name) == target


@pytest.mark.parametrize("compiler", COMPILERS)
def test_the_levels_are_the_compilers_own(compiler):
    for level, features in LEVELS.items():
        assert enabled_by(compiler, [f"-march={level}"]) == features


@pytest.mark.parametrize("compiler", COMPILERS)
def test_each_flag_exists_and_enables_only_what_the_table_says(compiler):
    family, version = identify([need(compiler)])
    for name, feature in FEATURES.items():
        first = getattr(feature, family)
        if first and parse_version(first) <= version and name != "hle":
            enabled = enabled_by(compiler, [f"-march={V1}", feature.flag])
            # Clang has spelt these macros in other ways.
            assert name in enabled or name.startswith(("amx", "usermsr"))
            assert enabled <= closure({name}) | ALWAYS, name


def test_cpuid_bits_agree_with_the_compilers_header():
    header = run(need("clang-19"), "-E", "-dM", "-include", "cpuid.h", "-xc", "/dev/null").stdout
    masks = {
        name.lower().replace("_", ""): int(mask, 16)
        for name, mask in re.findall(r"#define bit_(\w+) (0x\w+)", header)
    }
    spelt = {re.sub("[-.]", "", name): feature for name, feature in FEATURES.items()}
    assert 1 << FEATURES["pku"].cpuid.bit == masks["ospke"]
    compared = spelt.keys() & masks.keys() - {"pku"}
    assert len(compared) > 70
    assert {name: 1 << spelt[name].cpuid.bit for name in compared} == {
        name: masks[name] for name in compared
    }


def test_levels_are_ordered_by_number_and_not_as_text():
    assert [level.number for level in sorted(set(LEVELS))] == [1, 2, 3, 4]
    assert V1 < "x86_64_v2"
    assert not V1 < "x86-64-v1"
    with pytest.raises(ArchflagsError, match="not a level"):
        assert V1 < "znver3"
