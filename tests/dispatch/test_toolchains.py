"""Fortran, sanitizers, profiles and link-time optimisation, by command and under CMake."""

import re

import pytest

from archflags.emit.cmake import MODULE_FOLDER
from support import need, run, write
from support.dispatching import LEVEL_H, SMALL_FLEET, dispatch, link, output_on, symbols

FORTRAN = {
    "state.f90": """
        module state
          integer :: calls = 0
          type :: shape
            real(8) :: scale = 2
          contains
            procedure :: grow
          end type
        contains
          subroutine grow(self, values)
            class(shape) :: self
            real(8), contiguous :: values(:)
            values = values * self%scale
            calls = calls + 1
          end subroutine
        end module
    """,
    "kernel.f90": """
        subroutine step()
          use state
          real(8) :: grid(64)
          common /field/ grid
          type(shape) :: one
          grid = grid + 1
          call one%grow(grid)
        end subroutine
    """,
    # The block that comes first puts the other at an odd multiple of 16 bytes.
    "main.f90": """
        block data
          real(8) :: grid(64), pad(2)
          common /before/ pad /field/ grid
          data pad /2*1/, grid /64*3/
        end block data
        program main
          use state
          real(8) :: grid(64)
          common /field/ grid
          call step()
          print '(I0, 1X, I0)', nint(sum(grid)), calls
        end program
    """,
}


def configure(folder, lines, *options, generator="Ninja", check=True):
    head = "cmake_minimum_required(VERSION 3.18)", lines[0], "include(ArchFlags)"
    text = "\n".join([*head, "archflags_apply()", *lines[1:]])
    write(folder, {"CMakeLists.txt": text, "fleet.yaml": SMALL_FLEET})
    options = "-G", generator, f"-DCMAKE_MODULE_PATH={MODULE_FOLDER}", *options
    return run(
        "cmake", "-B", "out", "-DCMAKE_BUILD_TYPE=Release", *options, cwd=folder, check=check
    )


def check_fortran(program):
    assert {"step_.x86_64_v3", "__state_MOD_grow.x86_64_v3"} <= symbols(program).keys()
    assert {output_on(cpu, program) for cpu in ("core2duo", "Haswell")} == {"512 1"}


def test_fortran(tmp_path):
    write(tmp_path, FORTRAN)
    dispatch(tmp_path, "state.f90", "kernel.f90", flags=["-O3"], compiler="gfortran")
    check_fortran(link(tmp_path, "main.f90", "out.o", "-Wl,--fatal-warnings", compiler="gfortran"))
    assert not re.search(
        r"vmovap.*ymm.*\(|vmovap.*\(.*ymm", run("objdump", "-d", "program", cwd=tmp_path).stdout
    )


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_fortran_under_cmake(tmp_path, generator):
    need("gfortran")
    calls = (
        "add_executable(app main.f90)",
        "archflags_multiversion(app SOURCES kernel.f90 state.f90)",
    )
    configure(write(tmp_path, FORTRAN), ["project(demo Fortran)", *calls], generator=generator)
    run("cmake", "--build", "out", cwd=tmp_path)
    check_fortran(tmp_path / "out/app")


@pytest.mark.parametrize("name", ["kernel.f90", "kernel.S", "kernel.cpp", "kernel.h"])
def test_a_source_that_cmake_would_not_dispatch_is_an_error(tmp_path, name):
    write(tmp_path, {"main.c": "", name: ""})
    calls = "add_executable(app main.c)", f"archflags_multiversion(app SOURCES {name})"
    result = configure(tmp_path, ["project(demo C ASM)", *calls], check=False)
    assert re.search(r"cannot\s+dispatch|only\s+headers", result.stderr) and result.returncode


@pytest.mark.parametrize("compiler", ["clang-14", "clang-19"])
@pytest.mark.parametrize("more", ["", 'static int own[50]; const char *name = "x"; int *p = own;'])
def test_clangs_address_sanitizer(tmp_path, compiler, more):
    source = f"{LEVEL_H}\nint g[100]; {more} int get(int k) {{ return g[k] + level(); }}"
    main = "int get(int); int main(int count, char **words) { return !get(98 + count); }"
    write(tmp_path, {"kernel.c": source, "main.c": main})
    dispatch(tmp_path, "kernel.c", flags=["-O2", "-fsanitize=address"], compiler=compiler)
    program = link(tmp_path, "main.c", "out.o", "-fsanitize=address", compiler=compiler)
    for cap in ("x86-64", "x86-64-v3"):
        environment = {"ARCHFLAGS_TIER": cap, "ASAN_OPTIONS": "detect_leaks=0:symbolize=0"}
        run(program, env=environment)
        assert "global-buffer-overflow" in run(program, "2", env=environment, check=False).stderr


@pytest.mark.parametrize("compiler", ["gcc-12", "clang-19"])
def test_one_profile_serves_every_tier(tmp_path, compiler):
    source = """
        int rare(int n) { return n * 3; }
        int hot(int n) {
          int total = 0;
          for (int i = 0; i < n; i++) total += i % 7;
          return total;
        }
        int other(int n) {
        #ifdef __AVX2__
          if (n > 5) return hot(n);
        #endif
          return n;
        }
    """
    main = "int hot(int), other(int); int main(void) { return !hot(100000) + !other(1); }"
    write(tmp_path, {"kernel.c": source, "main.c": main})
    is_gcc = compiler.startswith("gcc")
    training = "-fprofile-generate" if is_gcc else "-fprofile-instr-generate"
    dispatch(tmp_path, "kernel.c", flags=["-O2", training], compiler=compiler)
    run(link(tmp_path, "main.c", "out.o", training, compiler=compiler), cwd=tmp_path)
    if not is_gcc:
        merge = need("llvm-profdata-19", "llvm-19"), "merge", "default.profraw"
        run(*merge, "-o", "default.profdata", cwd=tmp_path)
    dispatch(tmp_path, "kernel.c", flags=["-O2", "-fprofile-use", "-Werror"], compiler=compiler)
    table = run("objdump", "-t", tmp_path / "out.o").stdout
    for tier in ("x86_64", "x86_64_v3"):
        assert re.search(rf"\.text\.unlikely\S*\s.* rare\.{tier}\n", table)


CALLS = {
    "level.h": LEVEL_H,
    "callee.c": '#include "level.h"\nint callee(int n) { return n + LEVEL; }',
    "caller.c": "int callee(int); int caller(int n) { return 2 * callee(n); }",
    "main.c": '#include <stdio.h>\nint caller(int); int main(void) { printf("%d", caller(0)); }',
}


def check_inlined(program, answers=("2", "6")):
    code = run("objdump", "--disassemble=caller.x86_64_v3", program).stdout
    assert "ret" in code and "callee" not in code
    assert tuple(output_on(cpu, program) for cpu in ("core2duo", "Haswell")) == answers


@pytest.mark.parametrize(("compiler", "flag"), [("gcc-12", "-flto"), ("clang-19", "-flto=thin")])
def test_sources_are_optimised_together_within_each_tier(tmp_path, compiler, flag):
    sources = "caller.c", "callee.c"
    result = dispatch(write(tmp_path, CALLS), *sources, flags=["-O2", flag], compiler=compiler)
    assert "link-time optimisation stops at caller.c, callee.c" in result.stderr
    check_inlined(link(tmp_path, "main.c", "out.o", flag, compiler=compiler))


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_link_time_optimisation_under_cmake(tmp_path, generator):
    calls = [f"archflags_multiversion(app SOURCES {name})" for name in ("caller.c", "callee.c")]
    lines = ["project(demo C)", "add_executable(app main.c)", *calls]
    lto = "-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON"
    configure(write(tmp_path, CALLS), lines, lto, generator=generator)
    run("cmake", "--build", "out", cwd=tmp_path)
    check_inlined(tmp_path / "out/app")
    assert "Building" not in run("cmake", "--build", "out", cwd=tmp_path).stdout
    write(tmp_path, {"level.h": "#ifdef __AVX2__\n#define LEVEL 5\n#else\n#define LEVEL 4\n#endif"})
    run("cmake", "--build", "out", cwd=tmp_path)
    check_inlined(tmp_path / "out/app", ("8", "10"))
