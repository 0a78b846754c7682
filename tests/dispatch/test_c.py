"""programs/c checks its own state, pointers and constructors, and prints the tier that ran."""

import re

import pytest

from support import SIGILL, need, qemu, run, write
from support.dispatching import (
    FLEET,
    LEVEL_ON,
    copy_program,
    dispatch,
    level_here,
    link,
    output_on,
    symbols,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = copy_program("c", tmp_path_factory.mktemp("a folder"))
    flags = ["-O3", "-g", "-fPIC", "-fcf-protection", "-march=nocona", "-flto", "-mneeded"]
    dispatch(folder, "one.c", "two.c", flags=flags, fleet=FLEET, compiler="gcc-12")
    link(folder, "main.c", "out.o", "-pthread")
    return folder


def test_a_plain_build_for_a_high_tier_dies(folder):
    program = link(folder, "-march=x86-64-v3", "main.c", "one.c", "two.c", "-pthread", out="plain")
    assert qemu("Nehalem", program).returncode == SIGILL


@pytest.mark.parametrize("cpu", LEVEL_ON)
def test_each_cpu_gets_its_best_tier(folder, cpu):
    assert output_on(cpu, folder / "program") == str(LEVEL_ON[cpu])


def test_this_machine_gets_its_best_tier(folder):
    assert run(folder / "program").stdout == f"{level_here()}\n"


def test_the_variable_caps_but_never_raises(folder):
    assert output_on("Haswell", folder / "program", env={"ARCHFLAGS_TIER": "x86-64-v2"}) == "2"
    assert output_on("Nehalem", folder / "program", env={"ARCHFLAGS_TIER": "x86-64-v4"}) == "2"


@pytest.mark.parametrize(
    "options",
    [
        "-fuse-ld=gold -Wl,--gc-sections,--icf=safe",
        "-fuse-ld=lld -Wl,--gc-sections,-z,nostart-stop-gc",
        "-fuse-ld=bfd -Wl,--gc-sections,--fatal-warnings",
        "-static",
        "-O2 -flto",
        "-no-pie -fno-pic",
    ],
)
def test_ways_to_link(folder, options):
    need("ld.lld", "lld")
    program = link(folder, "out.o", "main.c", "-pthread", *options.split(), out="linked")
    assert [output_on(cpu, program) for cpu in ("core2duo", "Dhyana")] == ["1", "3"]


@pytest.mark.parametrize("options", ["-pie", "-no-pie -fno-pic"])
def test_a_shared_library_and_copy_relocations(folder, options):
    library = link(folder, "-shared", "out.o", "-Wl,-z,defs,-z,text", out="libout.so")
    # Only the library that holds a section can name its ends.
    text = (folder / "main.c").read_text().replace("CHECK(__stop_registry", "//")
    # A library's constructors all run before the program's.
    write(folder, {"user.c": text.replace("== 1234", "== 2413")})
    program = link(folder, "user.c", library, "-pthread", *options.split(), out="user")
    assert [output_on(cpu, program) for cpu in ("core2duo", "Dhyana")] == ["1", "3"]
    exported = run("nm", "-D", "--defined-only", library).stdout
    assert " tier\n" in exported
    assert (
        "hidden_tier" not in exported and "archflags" not in exported and "x86_64" not in exported
    )


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc-11", "-O2 -fno-pic -fcommon"),
        ("gcc-12", "-O0 -fPIC -fno-plt"),
        ("gcc-12", "-O2 -fPIC -fno-semantic-interposition -fvisibility=hidden"),
        ("clang-14", "-O2 -fPIC -flto=thin"),
        ("clang-19", "-O3 -g -fno-pic"),
        ("musl-gcc", "-O2"),
    ],
)
def test_compilers_and_flags(tmp_path, compiler, flags):
    copy_program("c", tmp_path)
    dispatch(tmp_path, "one.c", "two.c", flags=flags.split(), compiler=compiler)
    for options in ["-no-pie", "-static"] if compiler == "musl-gcc" else ["-no-pie"]:
        program = link(tmp_path, "main.c", "out.o", "-pthread", options, compiler=compiler)
        assert [output_on(cpu, program) for cpu in ("core2duo", "Dhyana")] == ["1", "3"]


def test_dlopen_and_first_calls_from_many_threads(tmp_path):
    source = "#include <level.h>\nstatic int known;\nint get(void) { return known = level(); }\n"
    racer = """
        #include <dlfcn.h>
        #include <pthread.h>
        #include <stdio.h>
        static pthread_barrier_t start;
        static void *call(void *get) {
          pthread_barrier_wait(&start);
          return (void *)(long)((int (*)(void))get)();
        }
        int main(void) {
          long seen = 0;
          pthread_barrier_init(&start, 0, 4);
          for (int round = 0; round < 50; round++) {
            void *library = dlopen("./libget.so", RTLD_NOW), *got;
            pthread_t threads[4];
            for (int i = 0; i < 4; i++) pthread_create(threads + i, 0, call, dlsym(library, "get"));
            for (int i = 0; i < 4; i++) pthread_join(threads[i], &got), seen |= 1L << (long)got;
            dlclose(library);
          }
          printf("%ld", seen);
        }
    """
    write(copy_program("c", tmp_path), {"get.c": source, "racer.c": racer})
    dispatch(tmp_path, "get.c", flags=["-fPIC", "-I."], fleet=FLEET)
    link(tmp_path, "-shared", "out.o", out="libget.so")
    program = link(tmp_path, "racer.c", "-pthread", "-ldl")
    assert run(program, cwd=tmp_path).stdout == str(1 << level_here())


def test_the_stack_stays_non_executable_and_cet_marks_survive(folder):
    assert "RWE" not in run("readelf", "-lW", folder / "program").stdout
    notes = run("readelf", "-n", folder / "out.o").stdout
    assert "IBT, SHSTK" in notes
    assert "x86-64-v" not in notes
    stub = run("objdump", "-d", "--disassemble=tier_of_sibling", folder / "program").stdout
    assert "endbr64" in stub.partition("<tier_of_sibling>:\n")[2].splitlines()[0]


def test_profilers_see_the_function_and_its_tier(folder):
    found = symbols(folder / "program")
    assert found["table_sum"] == "T"
    assert found["table_sum.x86_64_v3"] == found["private_tier.x86_64"] == "t"


def test_a_debugger_sees_source_lines_and_the_tier(folder):
    commands = [
        "break *'table_sum.x86_64_v2'",
        "run",
        "delete",
        "step",
        "step",
        "bt",
        "info symbol $pc",
    ]
    words = [word for command in commands for word in ("-ex", command)]
    shown = run(
        need("gdb"), "-batch", *words, folder / "program", env={"ARCHFLAGS_TIER": "x86-64-v2"}
    )
    assert re.search(r"table_sum \(\) at .*one\.c:\d", shown.stdout)
    assert "main ()" in shown.stdout
    assert "table_sum.x86_64_v2 + " in shown.stdout
