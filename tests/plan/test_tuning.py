import pytest
from hypothesis import given
from hypothesis import strategies as st

from archflags.catalog.compilers import Compiler
from archflags.errors import ArchflagsError
from archflags.isa.levels import Target
from archflags.plan.tuning import Choice, Tuning, read_tunings, tuning_text

V3, GCC, CLANG = Target.parse("x86-64-v3"), Compiler("gcc", (12, 2)), Compiler("clang", (19, 1))
HEAD = "tiers:\n  - tier: x86-64-v3\n    compiler: gcc 12.2\n"


def read(folder, text):
    (folder / "tuning.yaml").write_bytes(text.encode())
    return read_tunings(folder / "tuning.yaml")


NAMES = st.text(min_size=1, max_size=12).filter(
    lambda name: name.isprintable() and "/" not in name and name == name.strip()
)


@given(name=NAMES, cpu=NAMES)
def test_what_is_written_reads_back(tmp_path_factory, name, cpu):
    sources = {name: Choice(("fill-vectors",), CLANG), "src/Plain.c": Choice()}
    tunings = [Tuning(V3, GCC, Choice(("O3", "unroll")), sources, cpu, "1.50"), Tuning(V3, CLANG)]
    assert read(tmp_path_factory.mktemp("file"), tuning_text(tunings)) == tunings


def test_a_file_with_no_entry_is_no_tuning(tmp_path):
    assert read(tmp_path, tuning_text([])) == read(tmp_path, "") == []


def test_a_retyped_file_means_the_same(tmp_path):
    text = "\ufeffTiers:\r\n- Tier: X86_64_V3\r\n  Compiler: GCC-12.2\r\n  Recipes: o3, Unroll\r\n"
    assert read(tmp_path, text) == [Tuning(V3, GCC, Choice(("O3", "unroll")))]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("recipes: [-mavx512f]", "'-mavx512f' is not the name of a recipe"),
        ("recipes: ['$(touch x)']", "is not the name of a recipe"),
        ("recipes: [unrol]", "Did you mean unroll"),
        ("recipes: [fill-vectors]", "is not for GCC 12.2"),
        ("recipes: [width-512]", "is not for GCC 12.2 at x86-64-v3"),
        ("flags: -fplugin=x.so", "unknown key 'flags'"),
        ("use: ./clang", "Never a path"),
        ("use: clang 19; touch x", "is not a compiler and its version"),
        ("use: icx 2025", "is not a compiler and its version"),
        ("sources: [{recipes: O3}]", "has no `source`"),
        ("sources: [{source: a.c}, {source: ./a.c}]", "a.c is listed twice"),
    ],
)
def test_anything_but_names_is_refused_with_its_line(tmp_path, line, cause):
    with pytest.raises(ArchflagsError) as caught:
        read(tmp_path, f"{HEAD}    {line}\n")
    assert "tuning.yaml:4: " in str(caught.value)
    assert cause in str(caught.value)
