"""What cannot be made safe is refused by name, and its safe neighbours are not."""

import pytest

from support import archflags, fleet_file, run, write
from support.dispatching import LEVEL_H, dispatch, link, output_on, symbols

PRELUDE = (
    LEVEL_H
    + """
typedef float wide __attribute__((vector_size(32)));
typedef float narrow __attribute__((vector_size(16)));
int tier(void) { return level(); }
"""
)


def attempt(folder, text, name="source.c", flags=("-O2", "-w"), **options):
    write(folder, {name: PRELUDE + text})
    return dispatch(folder, name, flags=flags, check=False, **options)


@pytest.mark.parametrize(
    "text",
    [
        "const int culprit = LEVEL;",
        "__thread int culprit = LEVEL;",
        'const char *culprit = LEVEL > 1 ? "fast" : "slow";',
        "static const int lanes[] = {LEVEL}; const int *culprit = lanes;",
        '__attribute__((used, section("culprit"))) static int entry = LEVEL;',
    ],
)
def test_exported_data_that_differs(tmp_path, text):
    result = attempt(tmp_path, text)
    assert result.returncode == 2
    assert "exported data differs" in result.stderr and "culprit" in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["fleet.yaml", "source.c"]


@pytest.mark.parametrize("compiler", ["gcc-12", "clang-19"])
@pytest.mark.parametrize(
    "text",
    [
        "float culprit(wide v) { return v[7]; }",
        "wide culprit(const wide *v) { return *v + *v; }",
        "struct s { const wide v[1]; }; float culprit(int n, struct s s) { return s.v[0][n]; }",
        "void culprit(wide); void call(wide *v) { culprit(*v); *v += 1; }",
        "static float culprit(wide v) { return v[7]; } float (*pointer)(wide) = culprit;",
    ],
)
def test_wide_vectors_by_value(tmp_path, text, compiler):
    result = attempt(tmp_path, text, compiler=compiler)
    assert result.returncode == 2
    assert "passed by value: culprit" in result.stderr


def test_cxx_symbols_are_named_as_written(tmp_path):
    text = "namespace ns { struct S { void put(wide); wide v; }; void S::put(wide w) { v = w; } }"
    result = attempt(tmp_path, text, "source.cpp", compiler="clang-14")
    assert "passed by value: ns::S::put(float __vector(8))" in result.stderr


@pytest.mark.parametrize("compiler", ["g++-12", "clang++-19"])
def test_vectors_that_are_safe(tmp_path, compiler):
    text = """
        struct Two { wide a, b; };
        inline wide twice(wide v) { return v + v; }
        static wide thrice(wide v) { return twice(v) + v; }
        void by_pointer(wide *v, const wide &w) { *v = thrice(w); }
        narrow small(narrow v) { return v + v; }
        float in_memory(Two two) { return two.b[1]; }
    """
    assert attempt(tmp_path, text, "source.cpp", ["-O0", "-w"], compiler=compiler).returncode == 0
    assert ".debug" not in run("readelf", "-S", tmp_path / "out.o").stdout


def test_a_vector_that_fits_the_baseline_is_safe(tmp_path):
    text = "wide twice(wide v) { return v + v; }"
    assert attempt(tmp_path, text, fleet="hosts: [haswell, skylake-avx512]").returncode == 0


def test_target_clones(tmp_path):
    text = '__attribute__((target_clones("avx2", "default"))) int culprit(int n) { return n + 1; }'
    assert "target_clones or ifunc: culprit" in attempt(tmp_path, text).stderr


def test_a_function_of_some_tiers_is_not_exported(tmp_path):
    result = attempt(tmp_path, "#if LEVEL > 1\nint fast_only(void) { return level(); }\n#endif")
    assert result.returncode == 0 and "some tiers don't define it: fast_only" in result.stderr
    assert "fast_only" not in symbols(tmp_path / "out.o")


def test_a_constructor_that_clang_could_run_while_compiling(tmp_path):
    text = "int ran_as; __attribute__((constructor)) static void start(void) { ran_as = LEVEL; }"
    assert attempt(tmp_path, text, compiler="clang-19").returncode == 0
    main = '#include <stdio.h>\nextern int ran_as; int main(void) { printf("%d", ran_as); }'
    program = link(write(tmp_path, {"main.c": main}), "main.c", "out.o")
    assert [output_on(cpu, program) for cpu in ("core2duo", "Haswell")] == ["1", "3"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("missing.c -o out.o", "missing.c: there is no such source file"),
        ("source.c -o source.c", "the output would replace a source"),
        ("source.c -o out.o -- -m32", "-m32 gives no x86-64 object"),
        ("source.c -o out.o -- -o other.o", "-o is among the compiler's flags"),
        ("-o out.o -- -O2", "no source was given"),
        ("source.c -o out.o --compiler no-such-cc", "cannot run no-such-cc"),
        ("source.c -o out.o -- -DBROKEN", "source.c: it does not compile for x86-64-v3"),
        ("source.c -o out.o -- -mavx2", "-mavx2"),
        ("fleet.yaml -o out.o", "fleet.yaml: it is not a C, C++ or Fortran source"),
        ("source.c -o fleet.yaml", "would replace a file that is not an object"),
    ],
)
def test_bad_input(tmp_path, words, message):
    write(
        tmp_path, {"source.c": "#if defined BROKEN && defined __AVX2__\n#error no\n#endif\nint x;"}
    )
    fleet = fleet_file(tmp_path, "hosts: [core2, haswell]")
    result = archflags("dispatch", fleet, *words.split(), cwd=tmp_path, check=False)
    assert result.returncode == 2
    assert message in result.stderr and "Traceback" not in result.stderr
    assert not (tmp_path / "out.o").exists()
