import pytest

from archflags.emit.cmake import MODULE_FOLDER
from archflags.plan.resolve import load_plan
from archflags.runtime.guard import generate
from support import SIGILL, archflags, fleet_file, need, qemu, run, write
from support.dispatching import LEVEL_H, link, output_on

FLEET = "hosts: [haswell, znver2]"
EARLY = LEVEL_H + "__attribute__((constructor(101))) static void early(void) { level(); }\n"
MAIN = '#include <stdio.h>\nint main(void) { puts("ran"); }\n'
LACKS = "this CPU lacks fma, movbe, xsave, avx, f16c, bmi, avx2, bmi2, lzcnt.\n"


def assert_guarded(program):
    assert output_on("Dhyana", program, env={"ARCHFLAGS_TIER": "x86-64"}) == "ran"
    result = qemu("Nehalem", program)
    assert (result.returncode, result.stdout) == (1, "")
    assert f"built for x86-64-v3, and {LACKS}" in result.stderr
    assert "hypervisor may be hiding them" in result.stderr
    assert qemu("core2duo", program).returncode == 1


def test_without_the_guard_it_is_sigill(tmp_path):
    program = link(write(tmp_path, {"main.c": EARLY + MAIN}), "-march=x86-64-v3", "main.c")
    assert qemu("Nehalem", program).returncode == SIGILL


@pytest.mark.parametrize(
    "command",
    [
        "gcc-11 -std=c89",
        "gcc-12 -static -flto",
        "gcc-12 -fuse-ld=gold -Wl,--gc-sections",
        "clang-14 -fuse-ld=lld -flto -Wl,--gc-sections",
        "clang++-19 -xc++",
        "musl-gcc",
        "musl-gcc -static",
    ],
)
def test_ways_to_link(tmp_path, command):
    compiler, *flags = command.split()
    guard = generate(load_plan(fleet_file(tmp_path, FLEET)))
    write(tmp_path, {"main.c": EARLY + MAIN.replace("; }", "; return 0; }"), "guard.c": guard})
    flags += ["-O3", "-march=haswell", "-mbmi2", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    assert_guarded(link(tmp_path, *flags, "main.c", "guard.c", compiler=compiler))


@pytest.mark.parametrize(("language", "emitted"), [("C", False), ("CXX", True)])
def test_cmake_guards_programs_and_libraries(tmp_path, language, emitted):
    need("gcc" if language == "C" else "g++")
    suffix = "c" if language == "C" else "cpp"
    applying = "include(fleet.cmake)" if emitted else "include(ArchFlags)\narchflags_apply()"
    lists = f"""
        cmake_minimum_required(VERSION 3.18)
        project(demo {language})
        {applying}
        foreach(kind SHARED STATIC)
          add_library(${{kind}} ${{kind}} early.{suffix})
          archflags_guard(${{kind}})
        endforeach()
        add_library(BARE SHARED early.{suffix})
        foreach(kind SHARED STATIC BARE)
          add_executable(with_${{kind}} main.{suffix})
          target_link_libraries(with_${{kind}} -Wl,--no-as-needed ${{kind}})
        endforeach()
        archflags_guard(with_BARE)
    """
    write(tmp_path, {"CMakeLists.txt": lists, f"early.{suffix}": EARLY, f"main.{suffix}": MAIN})
    fleet, options = fleet_file(tmp_path, FLEET), [f"-DCMAKE_MODULE_PATH={MODULE_FOLDER}"]
    if emitted:
        archflags("emit", "cmake", fleet, "-o", tmp_path / "fleet.cmake")
        fleet.unlink()
        options = [f"-DARCHFLAGS_PYTHON={need('false')}"]
    run("cmake", "-GNinja", "-B", "build", *options, cwd=tmp_path)
    run("cmake", "--build", "build", cwd=tmp_path)
    for kind in ("SHARED", "STATIC", "BARE"):
        assert_guarded(tmp_path / "build" / f"with_{kind}")
