"""The tier launcher obeys the tuning file."""

import pytest

from archflags.errors import ArchflagsError
from archflags.isa.levels import Target
from archflags.launcher.install import install
from archflags.plan.resolve import load_plan
from support import need, qemu, run, write
from support.tuning import SOURCES, TUNED, TUNING, UNTUNED, tuned_project


def launcher(folder, tier="x86-64-v3"):
    need("clang-19")
    return install(load_plan(folder / "fleet.yaml"), Target.parse(tier)).launcher


def built(folder, *flags, compiler="gcc", tier="x86-64-v3"):
    command = launcher(folder, tier), need(compiler), "-O2", "-Wall", "-Werror", *flags
    run(*command, "main.c", *SOURCES, "-o", "program", "-lm", cwd=folder)
    return qemu("Haswell", folder / "program").stdout.strip()


def final_words(folder, *arguments):
    done = run(launcher(folder), "gcc", *arguments, cwd=folder, env={"ARCHFLAGS_VERBOSE": 1})
    return [line for line in done.stderr.splitlines() if "running" in line][-1].split()


@pytest.mark.parametrize("flags", [(), ("-flto=auto", "-Wlogical-op"), ("-static",)])
def test_each_source_of_one_command_gets_its_own_choice(tmp_path, flags):
    assert built(tuned_project(tmp_path), *flags) == TUNED
    assert not list(tmp_path.glob("*.o"))


def test_several_sources_are_compiled_to_their_usual_objects(tmp_path):
    folder = tuned_project(tmp_path)
    run(launcher(folder), "gcc", "-c", "-MMD", "a.c", "b.c", "../src/c.c", cwd=folder / "src")
    run("gcc", "main.c", *(name[:-1] + "o" for name in SOURCES), "-o", "program", cwd=folder)
    assert qemu("Haswell", folder / "program").stdout.strip() == TUNED
    assert (folder / "src/b.d").read_text().startswith("b.o: b.c")


def test_a_failing_source_fails_the_command_and_leaves_nothing(tmp_path):
    folder = write(tuned_project(tmp_path), {"src/c.c": "no C"})
    done = run(launcher(folder), "gcc", "main.c", *SOURCES, cwd=folder, check=False)
    assert done.returncode == 1
    assert not list(folder.glob("a.out*"))


def test_other_tiers_and_compilers_keep_the_defaults(tmp_path):
    assert built(tuned_project(tmp_path), tier="x86-64") == UNTUNED
    assert built(tmp_path, compiler="clang-19") == "clang clang clang"


def test_the_other_sources_have_a_choice_too(tmp_path):
    tuning = TUNING.replace("    sources:", "    use: clang 19\n    sources:")
    assert built(tuned_project(tmp_path, tuning)) == "gcc+tuned clang+tuned clang"


def test_gcc_stands_in_for_clang_without_its_options(tmp_path):
    tuning = "tiers: [{tier: x86-64-v3, compiler: clang 19, use: gcc 12, recipes: no-errno}]"
    flags = "-Wshadow-all", "-mllvm", "-inline-threshold=9", "-Xclang", "-fno-pch-timestamp"
    folder = tuned_project(tmp_path, tuning)
    run(launcher(folder), "clang-19", *flags, "-c", "src/a.c", cwd=folder)
    assert b"gcc+tuned" in (folder / "a.o").read_bytes()


def test_a_missing_compiler_means_the_defaults_and_a_message(tmp_path):
    folder = tuned_project(tmp_path, TUNING.replace("19.1", "97"))
    assert built(folder) == "gcc+tuned gcc gcc"
    done = run(launcher(folder), "gcc", "-c", "src/b.c", cwd=folder)
    assert "src/b.c: the tuning file asks for clang-97" in done.stderr


@pytest.mark.parametrize(("compiler", "flag"), [("musl-gcc", "-O2"), ("gcc", "-fopenmp")])
def test_a_compiler_with_libraries_of_its_own_is_not_replaced(tmp_path, compiler, flag):
    folder = tuned_project(tmp_path)
    run(launcher(folder), need(compiler), flag, "-c", "src/b.c", cwd=folder)
    assert b"clang" not in (folder / "b.o").read_bytes()


@pytest.mark.parametrize(
    ("own", "last"), [("-O2", "-O3"), ("-Os", "-O3"), ("-O0", "-O0"), ("-Ofast", "-Ofast")]
)
def test_a_recipe_replaces_the_level_of_optimisation_where_that_is_safe(tmp_path, own, last):
    folder = tuned_project(tmp_path, TUNING.replace("[no-errno]", "[O3]"))
    words = final_words(folder, own, "-c", "src/a.c")
    assert '-DARCHFLAGS_TIER_NAME="x86-64-v3"' in words
    assert [word for word in words if word.startswith("-O")][-1] == last


def test_a_source_is_found_from_a_fleet_above_its_project(tmp_path):
    folder = tuned_project(tmp_path / "project")
    for name in ("fleet.yaml", "tuning.yaml"):
        (folder / name).rename(tmp_path / name)
    assert "-fno-math-errno" in final_words(tmp_path, "-c", "project/src/a.c")


def test_a_namesake_in_another_folder_is_another_source(tmp_path):
    folder = write(tuned_project(tmp_path), {"vendor/src/a.c": "int a;"})
    assert "-fno-math-errno" not in final_words(folder, "-c", "vendor/src/a.c")


def test_a_path_stays_text(tmp_path):
    name = "src/it's $(touch hacked) *.c"
    folder = tuned_project(tmp_path, TUNING.replace("src/a.c", f'"{name}"'))
    write(folder, {name: "int a;"})
    assert "-fno-math-errno" in final_words(folder, "-c", name, "-o", "a.o")
    assert "-fno-math-errno" not in final_words(folder, "-c", "src/a.c")
    assert not (folder / "hacked").exists()


def test_a_missing_file_is_an_error_of_the_fleet(tmp_path):
    (tuned_project(tmp_path) / "tuning.yaml").unlink()
    with pytest.raises(ArchflagsError, match=r"fleet\.yaml:2: dispatch\.tuning names"):
        launcher(tmp_path)


def test_the_launcher_passes_shellcheck(tmp_path):
    run(need("shellcheck"), launcher(tuned_project(tmp_path)))
