"""The emitted module and include(ArchFlags), with real builds."""

import os
import sys

import pytest

from support import EXAMPLES, archflags, builder_has, fleet_file, need, run, write
from support.emulation import outcomes, passes, runs_on
from support.launching import CORE2, HASWELL, SAYS_LEVEL
from support.placements import DIRECT, placements

# Name another CMake here to run these tests on it.
CMAKE = os.environ.get("ARCHFLAGS_TEST_CMAKE", "cmake")
GENERATORS = ["Ninja", "Unix Makefiles"]
HEAD = "cmake_minimum_required(VERSION 3.18)\nproject(p C)\n"
PROGRAM = "add_executable(level level.c)\ntarget_compile_options(level PRIVATE -march=native)\n"


def emit(folder, text):
    archflags("emit", "cmake", fleet_file(folder, text), "-o", folder / "cmake/archflags.cmake")
    return f"-DCMAKE_PROJECT_INCLUDE={folder / 'cmake/archflags.cmake'}"


def configure(source, build, *options, generator="Ninja", check=True):
    need("ninja" if generator == "Ninja" else "make")
    return run(CMAKE, "-S", source, "-B", build, "-G", generator, *options, check=check)


def build(folder, *options, check=True):
    return run(CMAKE, "--build", folder, *options, check=check)


def test_the_example_crashes_on_old_hosts_until_the_module_is_included(tmp_path):
    need("g++")
    example, module = EXAMPLES / "cmake", tmp_path / "archflags.cmake"
    archflags("emit", "cmake", example / "fleet.yaml", "-o", module)
    for name, options in {"plain": [], "held": [f"-DCMAKE_PROJECT_INCLUDE={module}"]}.items():
        configure(example, tmp_path / name, f"-DPython3_EXECUTABLE={sys.executable}", *options)
        build(tmp_path / name)

    guests, demo = ["core2duo", "Dhyana"], (sys.executable, "-S", example / "demo.py")
    hosts = [{"guest": guest} for guest in guests]
    before = outcomes(hosts, *demo, tmp_path / "plain")
    for guest in guests if builder_has("avx512vl") else guests[:1]:
        assert before[guest] == "illegal-instruction"
    assert passes(hosts, *demo, tmp_path / "held") == dict.fromkeys(guests, "moved 25600 bytes\n")


@pytest.mark.parametrize("generator", GENERATORS)
def test_native_is_replaced_wherever_it_is_set(tmp_path, generator):
    source, folder = placements(tmp_path / "my project"), tmp_path / "my build"
    assert "the probe was native" in configure(source, tmp_path / "plain", check=False).stderr
    include = emit(source, CORE2)
    result = configure(source, folder, include, "-DCMAKE_BUILD_TYPE=Release", generator=generator)
    assert result.stdout.count("archflags: building for x86-64") == 1
    build(folder)
    # The project's launcher still runs, and sees the final flags.
    assert "-march=x86-64" in (logged := (source / "logger.log").read_text())
    assert "-march=native" not in logged
    for target in DIRECT:
        failed = build(folder, "--target", target, check=False)
        assert failed.returncode
        assert "archflags exec" in failed.stdout + failed.stderr


@pytest.mark.parametrize("generator", GENERATORS)
def test_a_changed_capture_reconfigures_and_rebuilds(tmp_path, generator):
    lists = f"{HEAD}include(ArchFlags)\narchflags_apply(FLEET fleet.yaml)\n{PROGRAM}"
    source = write(tmp_path / "my project", {"CMakeLists.txt": lists, "level.c": SAYS_LEVEL})
    flags = "processor : 0\nflags : fpu lm mmx fxsr sse sse2"
    v3 = "pni ssse3 sse4_1 sse4_2 popcnt cx16 lahf_lm xsave avx avx2 bmi1 bmi2 f16c fma abm movbe"
    write(source, {"hosts/a.txt": f"{flags} {v3}\n", "fleet.yaml": "hosts:\n- capture: hosts/*"})
    path = archflags("cmake-dir").stdout.strip()
    configure(source, tmp_path / "b", f"-DCMAKE_MODULE_PATH={path}", generator=generator)
    build(tmp_path / "b")
    assert run(tmp_path / "b/level").stdout == "v3\n"
    assert "Building" not in build(tmp_path / "b").stdout
    write(source, {"hosts/b.txt": f"{flags}\n"})
    build(tmp_path / "b")
    assert run(tmp_path / "b/level").stdout == "v1\n"

    fleet_file(source, "hosts:\n- skylak\n")
    failed = build(tmp_path / "b", check=False)
    assert "fleet.yaml:2" in failed.stdout + failed.stderr


def test_probes_compile_but_do_not_run_and_kept_files_keep_their_flags(tmp_path):
    lists = f"""{HEAD}include(cmake/archflags.cmake)
    include(CheckCCompilerFlag)
    include(CheckCSourceRuns)
    check_c_compiler_flag(-mavx2 COMPILES)
    check_c_compiler_flag(-xHost INTEL)
    set(CMAKE_REQUIRED_FLAGS -mavx2)
    check_c_source_runs("int main(void) {{ return 0; }}" RUNS)
    message(STATUS "compiles=${{COMPILES}} runs=${{RUNS}} intel=${{INTEL}}.")
    add_compile_options(-mavx2)
    add_executable(kept "src/a]==].c")
    add_executable(refused level.c)
    """
    write(tmp_path, {"CMakeLists.txt": lists, "level.c": SAYS_LEVEL, "src/a]==].c": SAYS_LEVEL})
    emit(tmp_path, "hosts:\n- {name: '${x};]=]@y@', cpu: core2}\nbuild: {keep: ['src/a]==].c']}")
    assert "compiles=1 runs= intel=." in configure(tmp_path, tmp_path / "b").stdout
    build(tmp_path / "b", "--target", "kept")
    assert run(tmp_path / "b/kept").stdout == "v3\n"
    refused = build(tmp_path / "b", check=False).stdout
    assert "level.c: -mavx2 needs avx2, which ${x};]=]@y@ lacks" in refused


def test_it_steps_aside_for_another_target(tmp_path):
    cross = need("aarch64-linux-gnu-gcc", "gcc-aarch64-linux-gnu")
    write(tmp_path, {"CMakeLists.txt": f"{HEAD}add_library(a STATIC a.c)", "a.c": ""})
    options = [emit(tmp_path, HASWELL), f"-DCMAKE_C_COMPILER={cross}"]
    assert "not x86-64" in configure(tmp_path, tmp_path / "b", *options).stdout
    assert "archflags" not in build(tmp_path / "b", "-v").stdout.replace(str(tmp_path), "")


def test_cxx_fortran_and_a_link_with_lto(tmp_path):
    need("gfortran")
    lists = """cmake_minimum_required(VERSION 3.18)
    project(p CXX Fortran)
    set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
    set(CMAKE_CXX_FLAGS "-O2 -march=native")
    set(CMAKE_Fortran_FLAGS "-O2 -march=native")
    add_library(half STATIC half.f90)
    add_executable(program main.cpp)
    target_link_libraries(program half)
    """
    half = "subroutine half(x) bind(c)\nreal(8) x\nx = x / 3\nend\n"
    main = 'extern "C" void half(double *);\n'
    main += "int main(int n, char **) { double x = n; half(&x); return x; }"
    write(tmp_path, {"CMakeLists.txt": lists, "half.f90": half, "main.cpp": main})
    configure(tmp_path, tmp_path / "b", emit(tmp_path, CORE2))
    build(tmp_path / "b")
    assert runs_on("core2duo", tmp_path / "b/program")


def test_the_module_names_no_path_of_this_machine(tmp_path):
    texts = {archflags("emit", "cmake", fleet_file(tmp_path / name, CORE2)).stdout for name in "ab"}
    [text] = texts
    assert "archflags emit cmake fleet.yaml" in text.splitlines()[0]
    assert str(EXAMPLES.parent) not in text


@pytest.mark.parametrize("kind", ["cmake", "setuptools"])
def test_the_fleets_facts_come_first_and_the_rest_is_fixed(tmp_path, kind):
    texts = [
        archflags("emit", kind, fleet_file(tmp_path, text)).stdout for text in (CORE2, HASWELL)
    ]
    parts = [
        text.partition("# ---- All that follows is the same for every fleet.") for text in texts
    ]
    assert parts[0][2] == parts[1][2]
    assert "old-vm" in parts[0][0]
    assert parts[0][0].count("\n") < 80
    assert max(len(line) for text in texts for line in text.splitlines()) < 260


DOT = "int dot(int *a, int n) { int s = 0; while (n--) s += a[n] * a[n]; return s; }\n"
CALLS_DOT = "int dot(int *, int), a[64]; int main(int n, char **w) { return dot(a, 63 + n); }"


@pytest.mark.parametrize("generator", GENERATORS)
def test_what_the_build_made_is_checked(tmp_path, generator):
    lists = f"""{HEAD}add_executable(main main.c)
    target_link_libraries(main ${{CMAKE_SOURCE_DIR}}/libdot.a)
    add_custom_target(own ALL COMMAND gcc -O3 ${{FLAG}} -shared ../dot.c -o own.so)
    """
    write(tmp_path, {"CMakeLists.txt": lists, "main.c": CALLS_DOT, "dot.c": DOT})
    include, folder = emit(tmp_path, CORE2), tmp_path / "b"
    for archive, own, fault in (("-mavx2", "", "libdot.a(dot.o)"), ("", "-mavx2", "own.so")):
        run("sh", "-ec", f"cc -O3 {archive} -c dot.c; ar rc libdot.a dot.o", cwd=tmp_path)
        configure(tmp_path, folder, include, f"-DFLAG={own}", generator=generator)
        failed = build(folder, check=False)
        assert failed.returncode
        assert fault in failed.stdout + failed.stderr
    configure(tmp_path, folder, "-DFLAG=", generator=generator)
    built = build(folder)
    assert "held the build to x86-64: checked 2 files" in built.stdout + built.stderr


@pytest.mark.parametrize("generator", GENERATORS)
def test_an_external_project_follows_a_fleet_that_is_moved_in_with_an_old_date(tmp_path, generator):
    lists = f"""{HEAD}include(ArchFlags)
    archflags_apply()
    add_subdirectory(third)
    """
    external = """include(ExternalProject)
    ExternalProject_Add(inner SOURCE_DIR ${CMAKE_SOURCE_DIR}/inner
      BINARY_DIR ${CMAKE_BINARY_DIR}/in INSTALL_COMMAND "")
    """
    write(tmp_path, {"third/CMakeLists.txt": external})
    inner = {"inner/CMakeLists.txt": HEAD + PROGRAM, "inner/level.c": SAYS_LEVEL}
    write(tmp_path, {"CMakeLists.txt": lists, "old.yaml": CORE2, "fleet.yaml": HASWELL, **inner})
    path = archflags("cmake-dir").stdout.strip()
    configure(tmp_path, tmp_path / "b", f"-DCMAKE_MODULE_PATH={path}", generator=generator)
    build(tmp_path / "b")
    assert run(tmp_path / "b/in/level").stdout == "v3\n"
    (tmp_path / "old.yaml").replace(tmp_path / "fleet.yaml")
    assert build(tmp_path / "b", check=False).returncode
    build(tmp_path / "b")
    assert run(tmp_path / "b/in/level").stdout == "v1\n"


@pytest.mark.parametrize("generator", GENERATORS)
def test_a_build_folders_name_stays_text(tmp_path, generator):
    write(tmp_path, {"CMakeLists.txt": HEAD + PROGRAM, "level.c": SAYS_LEVEL})
    folder = tmp_path / "b `touch made` $HOME"
    configure(tmp_path, folder, emit(tmp_path, CORE2), generator=generator)
    build(folder)
    assert run(folder / "level").stdout == "v1\n"
    assert not list(tmp_path.rglob("made"))


def test_an_exported_target_hands_on_no_native_flag(tmp_path):
    lists = f"""{HEAD}add_library(a STATIC level.c)
    target_compile_options(a PUBLIC -march=native -DKEPT $<$<CONFIG:Release>:-mtune=native>)
    install(TARGETS a EXPORT a)
    install(EXPORT a DESTINATION .)
    """
    write(tmp_path, {"CMakeLists.txt": lists, "level.c": SAYS_LEVEL})
    configure(tmp_path, tmp_path / "b", emit(tmp_path, CORE2))
    build(tmp_path / "b")
    run(CMAKE, "--install", tmp_path / "b", "--prefix", tmp_path / "out")
    exported = (tmp_path / "out/a.cmake").read_text()
    assert "-DKEPT" in exported
    assert "native" not in exported


def test_a_cargo_target_obeys(tmp_path):
    lists = f"{HEAD}add_custom_target(rust ALL COMMAND cargo build -q --offline)"
    files = {
        "CMakeLists.txt": lists,
        "Cargo.toml": '[package]\nname = "p"\nversion = "0.1.0"\n',
        ".cargo/config.toml": 'build.rustflags = ["-Ctarget-cpu=native"]',
        "src/main.rs": 'fn main() { assert!(!cfg!(target_feature = "avx")); }',
    }
    need("cargo")
    configure(write(tmp_path, files), tmp_path / "b", emit(tmp_path, CORE2))
    build(tmp_path / "b")
    run(tmp_path / "target/debug/p")
