"""The launcher's rules for flags, against real compilers."""

import shutil

import pytest

from archflags.isa.features import ALWAYS
from archflags.isa.levels import LEVELS, V3, Target
from archflags.launcher.generator import generate_launcher
from support import SIGILL, need, run, write
from support.launching import CORE2, HASWELL, MAIN, NO_AVX, features_under, launcher_for
from support.plans import COMPILERS, plan_of

# Answers as GCC does, and prints any other command's arguments, one a line.
RECORDER = """#!/bin/sh
case "$*" in *-dM*) exec gcc "$@" ;; esac
printf '%s\\n' "$@"
"""
BASELINE = ["-march=x86-64", "-mtune=generic"]


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = write(tmp_path / "my project", {"a.c": MAIN, "safe.c": NO_AVX + MAIN})
    for name in ("gcc", "nvcc"):
        write(folder, {f"fake/{name}": RECORDER})
        (folder / "fake" / name).chmod(0o755)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def launcher(project):
    return launcher_for(project, CORE2)


def passed(launcher, *arguments, compiler="fake/gcc", **options):
    return run(launcher, compiler, *arguments, **options).stdout.splitlines()


def refusal(*command):
    result = run(*command, check=False)
    assert result.returncode == 1
    return result.stderr


@pytest.mark.parametrize("compiler", COMPILERS)
def test_native_becomes_the_baseline(project, compiler):
    launcher = launcher_for(project, HASWELL)
    enabled = features_under(launcher, need(compiler), "-Werror", "-march=native", "-mtune=native")
    assert enabled == LEVELS[V3]


@pytest.mark.parametrize(
    ("given", "left"),
    [
        ("-march=native -mtune=native -mcpu=native", ""),
        ("-xHost -O2", "-O2"),
        ("-x Host -O2", "-O2"),
        ("-tp native -O2 -tp=host", "-O2"),
        ("-Xarch_host -march=native -g", "-g"),
        ("-Wp,-DA,-march=native,-DB", "-Wp,-DA,-DB"),
        ("-Xclang -target-cpu -Xclang native -g", "-g"),
        ("-march=haswell -march=native", ""),
        ("-mssse3 -mtune=haswell -mfpmath=sse -mno-red-zone", None),
        ("-DFLAGS=-march=native -MT -mavx2 -Xopenmp-target -march=sm_80", None),
    ],
)
def test_spellings(launcher, given, left):
    left = given if left is None else left
    assert passed(launcher, *given.split(), "a.c") == [*BASELINE, *left.split(), "a.c"]


@pytest.mark.parametrize(
    ("given", "left"),
    [
        (["-Xcompiler=-fPIC,-march=native"], ["-Xcompiler=-fPIC"]),
        (["-Xcompiler", "-march=native -O3"], ["-Xcompiler", "-O3"]),
        (["--compiler-options", '"-march=native"', "-arch=native"], ["-arch=native"]),
    ],
)
def test_nvcc_gets_its_host_flags_through_xcompiler(launcher, given, left):
    baseline = [f"-Xcompiler={flag}" for flag in BASELINE]
    assert passed(launcher, *given, "a.cu", compiler="fake/nvcc") == [*baseline, *left, "a.cu"]


@pytest.mark.parametrize("shell", ["dash", "bash --posix", "busybox sh"])
def test_arguments_stay_text_in_every_shell(launcher, shell):
    odd = ["-DA='b c'", "", "*", "$(false)", "-DB=\\", *(f"-I{n}" for n in range(1200))]
    need(shell.split()[0])
    result = run(*shell.split(), launcher, "fake/gcc", *odd, "-march=native", "a.c")
    assert result.stdout.splitlines() == [*BASELINE, *odd, "a.c"]


def test_nested_response_files(project, launcher):
    write(
        project,
        {"outer": "-O2 '@in ner'\r\n-DA=\\\"x\\\"", "in ner": '"-march=native" "-DB=it\'s"'},
    )
    assert passed(launcher, "@outer", "a.c") == [*BASELINE, "-O2", "-DB=it's", '-DA="x"', "a.c"]
    write(project, {"plain": "-O2 a.c", "loop": "@loop", "fast": "-mavx2 a.c"})
    assert passed(launcher, "@plain", "@loop") == [*BASELINE, "@plain", "@loop"]
    assert "-mavx2" in refusal(launcher, "gcc", "@fast")


@pytest.mark.parametrize(
    "flags",
    [
        *("-mavx2", "-march=haswell", "-msse4", "-mabm", "-mcrc32", "-msse2avx", "-xCORE-AVX2"),
        *("-xcore-avx2", "-Wa,-msse2avx"),
        *("-Wp,-mavx2", "-march=x86-64 -march=haswell", "-march=native -mavx2", "-m32 -mavx"),
        "-march=haswell -mno-avx2",
    ],
)
def test_a_flag_that_a_host_lacks_is_refused(launcher, flags):
    message = refusal(launcher, "gcc", *flags.split(), "-c", "a.c")
    assert all(word in message for word in ("a.c", "old-vm", "build.keep", "build.drop"))
    assert any(flag.rpartition(",")[2] in message for flag in flags.split())


@pytest.mark.parametrize(
    "flags",
    ["-march=haswell -march=core2", "-mavx2 -mno-sse4.1 -mno-popcnt -mno-xsave", "-march=nocona"],
)
def test_flags_that_end_up_safe_pass(launcher, flags):
    run(launcher, "gcc", *flags.split(), "-c", "safe.c")


def test_a_lower_march_stands(project):
    launcher = launcher_for(project, HASWELL)
    assert features_under(launcher, "gcc", "-march=x86-64") == ALWAYS
    assert "avx2" in features_under(launcher, "gcc", "-march=haswell")


@pytest.mark.parametrize(
    ("fleet", "features"), [(HASWELL, LEVELS[V3]), ("hosts: [x86-64]", ALWAYS)]
)
def test_the_default_flags_of_conda_give_way_to_the_baseline(project, fleet, features):
    flags = ("-march=nocona", "-mtune=haswell")
    assert features_under(launcher_for(project, fleet), "gcc", *flags) == features


def test_flags_outside_the_tables_are_put_to_the_compiler(launcher):
    clang = need("clang-19")
    assert "-mavx10.1" in refusal(launcher, clang, "-mavx10.1", "-c", "a.c")
    assert "__RDPRU__" in refusal(launcher, clang, "-mrdpru", "-c", "a.c")
    assert "archflags" not in refusal(launcher, "gcc", "-mnonsense", "-c", "a.c")
    run(launcher, "gcc", "-mvzeroupper", "-mlong-double-64", "-mgeneral-regs-only", "-c", "a.c")
    run(launcher, "gcc", "-m32", "-march=pentium4", "-c", "a.c")


def test_other_targets_are_left_alone(launcher):
    cross = need("aarch64-linux-gnu-gcc", "gcc-aarch64-linux-gnu")
    run(launcher, cross, "-march=armv8.2-a", "-c", "a.c")
    run(launcher, need("clang-19"), "--target=aarch64-linux-gnu", "-march=armv8-a", "-c", "a.c")
    assert passed(launcher, "-m32", "a.c") == ["-m32", "a.c"]
    assert passed(launcher, "--version") == ["--version"]


def test_a_high_default_is_lowered_and_a_forced_one_is_refused(project, launcher):
    write(project, {"high/gcc": '#!/bin/sh\nexec gcc -march=haswell "$@"\n'})
    write(project, {"forced/gcc": '#!/bin/sh\nexec gcc "$@" -mavx2\n'})
    for name in ("high", "forced"):
        (project / name / "gcc").chmod(0o755)
    run(launcher, "high/gcc", "-c", "safe.c")
    assert "always enables avx2" in refusal(launcher, "forced/gcc", "-c", "a.c")


def test_a_program_that_is_no_compiler_is_left_alone(launcher):
    assert passed(launcher, "%s\\n", "-o", "a.o", "a.S", compiler="/usr/bin/printf") == [
        "-o",
        "a.o",
        "a.S",
    ]


def test_queries_answer_for_the_fleet(project, launcher):
    higher = launcher_for(project / "other", HASWELL)
    assert "__AVX2__" in run(higher, "gcc", "-dM", "-E", "-", input="").stdout
    report = run(launcher, "gcc", "-march=native", "-Q", "--help=target").stdout.split()
    assert report[report.index("-march=") + 1] == "x86-64"


def test_links_lose_what_a_host_lacks(launcher):
    assert passed(launcher, "-flto", "-march=native", "-mavx2", "a.o") == [
        *BASELINE,
        "-flto",
        "a.o",
    ]


def test_assembly_and_fortran_compile_without_warnings(project):
    launcher = launcher_for(project, HASWELL + "require: [pclmul]\n")
    write(project, {"a.s": "nop\n", "b.S": "nop\n", "a.f90": "end\n"})
    run(launcher, need("clang-19"), "-Werror", "-c", "a.s")
    run(launcher, "clang-19", "-Werror", "-c", "b.S", "a.c")
    run(launcher, "clang-19", "-Werror", "-march=native", "a.o", "b.o")
    run(launcher, need("gfortran"), "-Werror", "-march=native", "-c", "a.f90")


@pytest.mark.parametrize("name", ["conftest.c", "meson-private/tmp1/testfile.c", "tmpab_3defg.c"])
def test_a_probe_compiles_but_does_not_run(project, launcher, name, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(project))
    name = write(project, {name: MAIN}) / name
    run(launcher, "gcc", "-mavx2", "-std=c89", "-pedantic", "-Wall", "-Werror", name, "-o", "probe")
    assert run("./probe", check=False).returncode == SIGILL
    run(launcher, "gcc", "-march=native", name, "-o", "probe")
    run("./probe")


def test_patterns_count_from_the_fleet_file(project, tmp_path):
    build = 'build: {keep: ["*_avx2.c", "it\'s $(odd)/*"], drop: ["vendor/*"]}\n'
    launcher = launcher_for(project, CORE2 + build)
    needs = "#ifndef __AVX2__\n#error\n#endif\n"
    write(project, {"src/k_avx2.c": needs, "it's $(odd)/k.c": needs, "vendor/x/v.c": NO_AVX})
    write(project, {"src/vendor/w.c": ""})
    write(tmp_path, {"unpacked/vendor/v.c": NO_AVX})
    for source in (
        "k_avx2.c",
        "../it's $(odd)/k.c",
        "../vendor/x/v.c",
        "../../unpacked/vendor/v.c",
    ):
        run(launcher, "gcc", "-march=haswell", "-mavx2", "-c", source, cwd="src")
    assert '"src/vendor/w.c"' in refusal(launcher, "gcc", "-mavx2", "-c", "src/vendor/w.c")
    assert "a.c:" in refusal(launcher, "gcc", "-mavx2", "-c", "src/k_avx2.c", "a.c")


def test_host_names_stay_text(project):
    launcher = launcher_for(project, 'hosts:\n- {name: "a\'b $(touch x) `y` %s", cpu: core2}\n')
    assert "a'b $(touch x) `y` %s lacks" in refusal(launcher, "gcc", "-mavx", "a.c")


def test_of_two_fleets_the_lower_wins(project, launcher):
    higher = launcher_for(project / "other", HASWELL)
    for pair in ((launcher, higher), (higher, launcher), (launcher, launcher)):
        assert passed(pair[0], "fake/gcc", "-march=native", "a.c", compiler=pair[1]) == [
            *BASELINE,
            "a.c",
        ]


def test_a_tier_replaces_every_march_and_outranks_a_baseline(project, launcher):
    tier = launcher_for(project, CORE2, Target(V3))
    for march in ("nocona", "native", "skylake-avx512"):
        assert features_under(tier, "gcc", f"-march={march}") == LEVELS[V3]
    assert features_under(launcher, tier, "gcc") == LEVELS[V3]
    assert features_under(launcher, "gcc", env={"ARCHFLAGS_TIER_LAUNCHER": tier}) == LEVELS[V3]
    assert "-mavx512f" in refusal(
        tier, "gcc", "-march=icelake-server", "-mavx2", "-mavx512f", "a.c"
    )


def test_a_tier_rounds_as_the_baseline_unless_the_project_waives_that(project):
    tier = launcher_for(project, CORE2, Target(V3))
    maps = {"ARCHFLAGS_PATH_MAP": "/a b=.\n/c=.."}
    words = passed(tier, "-O2", "a.c", env=maps)
    assert "-ffp-contract=off" in words
    assert words[-2:] == ["-ffile-prefix-map=/a b=.", "-ffile-prefix-map=/c=.."]
    assert "-ffp-contract=off" not in passed(tier, "-Ofast", "a.c")


@pytest.mark.parametrize("tier", [None, Target(V3)])
def test_shellcheck_finds_nothing(project, tier):
    plan = plan_of(project, CORE2 + "build: {keep: ['*_avx2.c']}\n")
    run(need("shellcheck"), "-", input=generate_launcher(plan, tier))


def test_it_works_from_any_path(project, launcher):
    shutil.copy(launcher, "copy")
    run("sh", "copy", "gcc", "-march=native", "-c", "safe.c")


@pytest.mark.parametrize(
    ("model", "march"), [("EPYC 7702", "znver2"), ("Xeon Gold 5320", "icelake-server")]
)
def test_a_fleet_of_one_model_takes_that_models_march(tmp_path, model, march):
    launcher = launcher_for(tmp_path, f"hosts: [{model}]")
    write(tmp_path, {"a.c": "int a;"})
    run(launcher, need("gcc"), f"-march={march}", "-c", "a.c", cwd=tmp_path)
    assert (tmp_path / "a.o").exists()
