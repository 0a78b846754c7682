import re

import pytest

from archflags.catalog import microarchs
from archflags.catalog.microarchs import find_microarch, march_features, microarch_names
from archflags.files import read_table
from archflags.isa.features import FEATURES, usable
from archflags.isa.levels import LEVELS, level_of
from support import need, run

BY_MACRO = {feature.macro: name for name, feature in FEATURES.items()}

# What a compiler may enable for a name although real parts lack it or have it switched off.
UNRELIABLE = {"sgx", "kl", "widekl", "shstk", "lwp", "tsxldtrk", "pku", "pconfig", "xsaves"}
UNRELIABLE |= {"cldemote", "hreset", "enqcmd", "uintr", "prefetchi"}
UNRELIABLE_IN = {
    "btver1": {"xsave"},
    "bdver4": {"rdrnd"},
    "znver5": {"rdseed"},
    "sapphirerapids": {"avx512vp2intersect"},
}


def preprocess(compiler, march):
    command = (compiler, f"-march={march}", "-dM", "-E", "-xc", "/dev/null")
    return run(*command, check=False, env={"LC_ALL": "C"})


@pytest.fixture(scope="module", params=["gcc", "clang-19"])
def enabled(request):
    """The features that a real compiler switches on for each of its -march names."""
    compiler = need(request.param)
    listed = re.search(r"are: ([^;\n]*)", preprocess(compiler, "no-such-cpu").stderr)[1]
    names = set(listed.replace(",", " ").split()) - {"native"}
    macros = {name: preprocess(compiler, name).stdout.split() for name in names}
    assert len(names) > 50
    return {name: {BY_MACRO[word] for word in macros[name] if word in BY_MACRO} for name in names}


def test_march_features_cover_all_that_the_compiler_enables(enabled):
    known = march_features()
    assert {
        name: found - known[name] for name, found in enabled.items() if found - known[name]
    } == {}


def test_a_name_has_the_compilers_level(enabled):
    for name, found in enabled.items():
        assert level_of(find_microarch(name).features) == level_of(frozenset(found)), name


def test_a_name_promises_what_the_compiler_enables_and_real_parts_have(enabled):
    # Compilers define no macro for these on some names, or have dropped them.
    silent = {"prfchw", "3dnow", "3dnowa", "avx512er", "avx512pf", "prefetchwt1"}
    silent |= {"avx5124fmaps", "avx5124vnniw", "usermsr", "movdiri", "movdir64b", "waitpkg"}
    for name, found in enabled.items():
        promised = find_microarch(name).features
        assert found - promised <= UNRELIABLE | UNRELIABLE_IN.get(name, set()), name
        # GCC 12 and older overlook the Xeon Phi's AES.
        assert promised - found <= silent | ({"aes"} if name in ("knl", "knm") else set()), name


def test_every_row_is_sound():
    for name in microarch_names():
        cpu = find_microarch(name)
        assert cpu.features == usable(cpu.features) <= cpu.usual
        assert (name in LEVELS) == (cpu.identity.vendor is None)


def test_no_name_belongs_to_two_rows():
    rows = read_table(microarchs.__file__, "data/microarchs.txt")
    names = [re.sub("[-_]", "", name) for row in rows for name in f"{row[0]} {row[1]}".split()]
    names = list(filter(None, names))
    assert len(names) == len(set(names))


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("x86_64_v3", "x86-64-v3"),
        ("x86-64-v1", "x86-64"),
        ("skylake_avx512", "skylake-avx512"),
        ("mic_knl", "knl"),
        ("icelake", "icelake-client"),
        ("zen2", "znver2"),
        ("k10", "amdfam10"),
        ("Kaby Lake", "kabylake"),
        ("Intel Ice Lake-SP", "icelake-server"),
        ("AMD Genoa", "znver4"),
        ("Zen+", "zen+"),
    ],
)
def test_other_spellings(spelling, name):
    assert find_microarch(spelling).name == name


@pytest.mark.parametrize("name", ["native", "i686", "", "intel", "zen9", "Venice"])
def test_other_words_are_no_microarchitecture(name):
    assert find_microarch(name) is None


def test_what_firmware_may_hide_is_only_usual():
    westmere = find_microarch("westmere")
    assert "aes" in westmere.usual - westmere.features
    assert "sgx" in march_features()["skylake"] - find_microarch("skylake").usual


def test_the_newest_parts_have_what_their_march_names_enable():
    assert frozenset().union(*march_features().values()) <= FEATURES.keys()
    assert {"avx10.2", "movrs", "amx-fp8"} <= find_microarch("diamondrapids").features
    assert "avx512bmm" in find_microarch("znver6").features


def test_identity():
    assert find_microarch("dhyana").identity == ("HygonGenuine", 24, 0)
    assert find_microarch("cascadelake").identity == ("GenuineIntel", 6, 85)
