import json
import re
from collections import defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from archflags.catalog.microarchs import find_microarch
from archflags.catalog.model_rules import all_rules, vocabulary
from archflags.catalog.models import OFTEN_HIDDEN, find_model
from archflags.isa.features import FEATURES, usable
from archflags.isa.levels import LEVELS, level_of
from support import shared


def level_number(cpu):
    return list(LEVELS).index(level_of(cpu.features)) + 1


def each(names):
    return [name.strip() for name in names.split(";")]


PARTS = {
    1: """Xeon 5160; Xeon L5408; Q9550; Core 2 Duo SU9400; Pentium P6100; Pentium D 945; Atom D525;
        Phenom II X6 1090T; Athlon 64 FX-62; Opteron 6168; A6-3670K; E2-1800; VIA Nano X2 L4350""",
    2: """X5670; E7-4870; E5-2680 v2; e5-2680v2; i7-920; i7-3960X; i7-4960X; Pentium Gold G6605;
        J4125; N5105; Atom C3758; Atom P5962B; i5-L16G7; Opteron 6376; FX-8300; A10-7850K; E2-3800;
        A9-9820; Athlon X4 860K; KX-U6880A; Zhaoxin KH-37800D""",
    3: """xeon e5-2650 v4; Xeon D-1541; Pentium D1508; Xeon E-2488; Xeon 6369P; Xeon 6780E;
        Xeon 6+ 6990E+; Xeon Phi 7210; i7-6950X; i5-7640X; i9-9900K; i9-10900K; i9-14900KS; N100;
        Intel Processor U300; Core 5 120U; Core Ultra 7 258V; Core Ultra X7 358H; EPYC 7B13;
        EPYC 75F3; R7 5800X; Ryzen 3 7320U; Ryzen 7 7735HS; Ryzen 7 170; Ryzen 5 40; Ryzen Z2 Go;
        Ryzen Embedded V3C48; TR 3960X; A6-7480; Hygon C86-4G (OPN:7490); Hygon 7380; KX-7000/8""",
    4: """Gold 6130; Xeon 8380; Xeon Gold 5420+; Xeon CPU Max 9480; Xeon 6980P; Xeon 698X;
        Xeon D-2796NT; Xeon E-2336; Xeon w9-3495X; i9-9900X; i9-10980XE; i3-8121U; i5-11400F;
        Celeron 6305; EPYC 4585PX; EPYC 8534PN; EPYC 9V33X; EPYC 9996; Ryzen 5 7500F;
        Ryzen 7 7840U; Ryzen 7 H 255; Ryzen AI Max+ 395; Ryzen Z1 Extreme; Threadripper 9980X""",
}


@pytest.mark.parametrize("level", PARTS)
def test_typed_names_across_the_product_lines(level):
    found = {name: find_model(name) for name in each(PARTS[level])}
    assert [name for name, cpu in found.items() if not cpu or level_number(cpu) != level] == []


@pytest.mark.parametrize(
    "text",
    each(
        """Intel(R) Xeon(R) CPU           E5-2650 v4 @ 2.20GHz; INTEL® XEON® PROCESSOR E5-2650 V4;
        E5 2650v4; xeon_e5_2650_v4; 2 x Xeon E5-2650 v4 (48) @ 2.9 GHz;
        model name\t: Xeon E5\N{NON-BREAKING HYPHEN}2650\N{NO-BREAK SPACE}v4;
        12-core Xeon E5-2650 v4"""
    ),
)
def test_one_part_however_it_is_written(text):
    assert find_model(text).name == "broadwell-ep"


@pytest.mark.parametrize(
    ("name", "has", "lacks"),
    [
        ("Xeon E5440", "sse4.1", "popcnt"),
        ("Core i3-3220", "avx", "aes"),
        ("Core i7-8700", "aes", "sgx"),
        ("Pentium G4560", "aes", "avx"),
        ("Pentium E5200", "ssse3", "sse4.1"),
        ("Xeon Gold 5318H", "avx512bf16", "avx512vbmi"),
        ("Xeon Gold 5318Y", "avx512vbmi", "avx512bf16"),
        ("Core Ultra 7 265U", "avxvnni", "avxifma"),
        ("Ryzen 7 5700U", "clwb", "vaes"),
        ("Ryzen 7 5700G", "vaes", "avx512f"),
        ("Hygon C86 7185", "avx2", "pclmul"),
    ],
)
def test_features_that_the_level_does_not_tell(name, has, lacks):
    features = find_model(name).features
    assert has in features
    assert lacks not in features


@pytest.mark.parametrize(
    ("name", "level"),
    [
        ("Xeon 5320", 1),  # The E5320 of 2006, and the Gold 5320.
        ("Xeon Gold 5320", 4),
        ("Intel(R) Xeon(R) Platinum", 4),
        ("Xeon 6", 3),
        ("Core i7", 2),
        ("Ryzen 7000", 3),
        ("Intel(R) Xeon(R) CPU @ 2.20GHz", 3),
        ("Intel(R) Xeon(TM) CPU 2.80GHz", 1),
    ],
)
def test_a_string_that_fits_several_generations_gets_what_they_share(name, level):
    assert level_number(find_model(name)) == level


@pytest.mark.parametrize(
    "name",
    each(
        """Xeon Gold 6630; Xeon 7980P; E5-2650 v5; Xeon E-2588; Xeon w9-3695X; i7-15700K; N400;
        Core Ultra 9 485K; Core Ultra 9 4970K; Core 5 420; Core 5 340H; Pentium G8400; EPYC 9657;
        EPYC 4566P; Ryzen 9 10950X; Ryzen 7 9720U; Ryzen 5 330U; Ryzen AI 9 565; Ryzen Z3;
        Hygon C86 7590; KX-8000"""
    ),
)
def test_a_future_part_is_unknown(name):
    assert find_model(name) is None


@pytest.mark.parametrize(
    "text",
    each(
        """; Intel; 7763; 3700X; A100; Atom N270; Genuine Intel(R) CPU 0000 @ 2.40GHz;
        Genuine Intel(R) CPU 4000 @ 500MHz; Xeon Gold 6130 or E5-2650; AMD Xeon Gold 6130;
        Ryzen 9 7950X with AVX-512 off"""
    ),
)
def test_text_that_names_no_one_part_is_unknown(text):
    assert find_model(text) is None


def test_very_long_text_is_unknown():
    assert find_model("Xeon Gold 6130 " + "1" * 10**7) is None


def test_every_rule_names_known_things():
    for rule in all_rules():
        name, *changes = rule.cpu.split()
        assert find_microarch(name), rule
        assert {change.strip("-?") for change in changes} <= FEATURES.keys(), rule


@given(
    st.lists(st.sampled_from(sorted(vocabulary(frozenset()))), max_size=2),
    st.builds("{}{}".format, st.integers(10, 15000), st.sampled_from(["", *"kpux+(\0\u0663"])),
)
def test_any_number_is_unknown_or_gives_a_cpu_that_could_exist(words, number):
    cpu = find_model(" ".join([*words, number]))
    assert cpu is None or cpu.features == usable(cpu.features) <= cpu.usual


@pytest.fixture(scope="module")
def real_models():
    """For each model string of real hardware: its commonest report, and every feature seen."""
    reports = defaultdict(list)
    for row in map(json.loads, shared("corpus/models.jsonl").read_text().splitlines()):
        if not row["virtual"]:
            reports[" ".join(row["brand"].split())].append(row)
    return {
        brand: (max(rows, key=lambda row: row["reports"]), {f for r in rows for f in r["features"]})
        for brand, rows in reports.items()
    }


def test_no_real_model_is_promised_too_much_even_with_words_left_out(real_models):
    for brand, (usual, seen) in real_models.items():
        if cpu := find_model(brand):
            assert cpu.features <= seen, brand
        words = re.sub(r"\(\w+\)|(Dual|Quad) Core", " ", brand).split()
        for start in range(len(words)):
            if cpu := find_model(" ".join(words[start:])):
                assert level_number(cpu) <= usual["level"], words[start:]


def test_nearly_all_real_models_get_their_level(real_models):
    exact = [
        brand
        for brand, (usual, _) in real_models.items()
        if (cpu := find_model(brand)) and level_number(cpu) == usual["level"]
    ]
    assert len(exact) >= 0.97 * len(real_models)


def test_real_server_parts_get_their_level_and_features(real_models):
    promised = shown = 0
    for brand, (usual, _) in real_models.items():
        if re.search("(?i)xeon|epyc|opteron|hygon", brand):
            cpu = find_model(brand)
            assert level_number(cpu) == usual["level"], brand
            features = set(usual["features"]) - OFTEN_HIDDEN - {"hle", "rtm", "sgx", "shstk"}
            promised += len(features & cpu.features)
            shown += len(features)
    assert promised >= 0.95 * shown
