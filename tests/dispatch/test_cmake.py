"""archflags_multiversion, through include(ArchFlags) and through an emitted module."""

import sys

import pytest

from archflags.emit.cmake import MODULE_FOLDER
from support import EXAMPLES, archflags, need, run, write
from support.dispatching import LEVEL_H, SMALL_FLEET, output_on, symbols

PROJECT = {
    "fleet.yaml": SMALL_FLEET,
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.18)
        project(demo C CXX)
        include(${MODULE})
        if(COMMAND archflags_apply)
          archflags_apply()
        endif()
        add_subdirectory(lib)
        add_executable(demo main.c)
        target_link_libraries(demo kernels plain)
    """,
    "lib/CMakeLists.txt": """
        add_library(settings INTERFACE)
        target_compile_definitions(settings INTERFACE "TEXT=\\"a b\\"")
        add_custom_command(OUTPUT made.c COMMAND ${CMAKE_COMMAND} -E copy
          ${CMAKE_CURRENT_SOURCE_DIR}/made.in made.c VERBATIM)
        add_library(kernels STATIC first.c other.c)
        archflags_multiversion(kernels SOURCES first.c second.cpp made.c)
        target_include_directories(kernels PRIVATE include)
        target_compile_options(kernels PRIVATE -march=native -Werror)
        target_link_libraries(kernels PRIVATE settings)
        target_precompile_headers(kernels PRIVATE include/level.h)
        set_source_files_properties(second.cpp PROPERTIES COMPILE_DEFINITIONS OWN=5)
        set_target_properties(kernels PROPERTIES C_COMPILER_LAUNCHER "${CCACHE}" CXX_STANDARD 20)

        add_library(plain STATIC first.c)
        target_compile_definitions(plain PRIVATE first=plain PLAIN)
        target_include_directories(plain PRIVATE include)
    """,
    "lib/include/level.h": f"#ifndef LEVEL\n{LEVEL_H}\n#endif\n",
    "lib/include/fast.h": "#define FAST 0\n",
    "lib/first.c": """
        #include "level.h"
        #if LEVEL > 1 && !defined PLAIN
        #include "fast.h"
        int fast_only(void);
        int first(void) { return fast_only() + FAST + sizeof TEXT - 4; }
        #else
        int first(void) { return level(); }
        #endif
    """,
    "lib/second.cpp": """
        static_assert(__cplusplus >= 202002 && OWN == 5);
        extern "C" int second() { return level(); }
        #if LEVEL > 1
        extern "C" int fast_only() { return level(); }
        #endif
    """,
    "lib/made.in": "int made(void) { return level(); }\n",
    "lib/other.c": "int other(void) { return level(); }\n",
    "main.c": """
        #include <stdio.h>
        int first(void), second(void), made(void), other(void), plain(void);
        int main(void) { printf("%d%d%d%d%d", first(), second(), made(), other(), plain()); }
    """,
}


def outputs(program):
    return [output_on(cpu, program) for cpu in ("core2duo", "Nehalem", "Dhyana")]


@pytest.mark.parametrize(
    ("generator", "compilers", "emitted"),
    [("Ninja", ("gcc", "g++"), False), ("Unix Makefiles", ("clang-14", "clang++-14"), True)],
)
def test_sources_keep_their_targets_settings_and_rebuild(tmp_path, generator, compilers, emitted):
    source, build = write(tmp_path / "it's here", PROJECT), tmp_path / "a build"
    module = source / "fleet.cmake" if emitted else MODULE_FOLDER / "ArchFlags.cmake"

    def rebuild():
        if emitted:
            archflags("emit", "cmake", source / "fleet.yaml", "-o", module)
        if not build.exists():
            options = f"-DMODULE={module}", f"-DCCACHE={need('ccache')}"
            run("cmake", "-S", source, "-B", build, "-G", generator, *options, env=environment)
        return run("cmake", "--build", build, "-j2", env=environment).stdout

    environment = {"CC": need(compilers[0]), "CXX": need(compilers[1]), "CFLAGS": "-march=nocona"}
    environment["CCACHE_DIR"] = tmp_path / "ccache"
    rebuild()
    assert outputs(build / "demo") == ["11111", "11111", "33311"]
    assert "Building" not in rebuild()

    write(source, {"lib/include/fast.h": "#define FAST 4\n"})
    assert rebuild().count("Building") == 1
    assert output_on("Dhyana", build / "demo") == "73311"

    write(source, {"fleet.yaml": "hosts: [core2, nehalem]"})
    rebuild()
    assert outputs(build / "demo") == ["11111", "62211", "62211"]


def test_the_example_under_exec(tmp_path):
    need("make")
    example = EXAMPLES / "dispatch"
    under_exec = "exec", example / "fleet.yaml", "--", "cmake"
    archflags(*under_exec, "-S", example, "-B", tmp_path, f"-DCMAKE_MODULE_PATH={MODULE_FOLDER}")
    archflags(*under_exec, "--build", tmp_path)
    assert {"nearest.x86_64", "nearest.x86_64_v3"} <= symbols(tmp_path / "nearest").keys()
    for cpu in ("core2duo", "Dhyana"):
        assert output_on(cpu, tmp_path / "nearest").startswith("found 500 of 500")


def test_inside_the_scikit_build_core_hook(tmp_path):
    files = {
        "fleet.yaml": SMALL_FLEET,
        "pyproject.toml": """
            [build-system]
            requires = ["scikit-build-core"]
            build-backend = "scikit_build_core.build"
            [project]
            name = "demo"
            version = "1"
            [tool.archflags]
            fleet = "fleet.yaml"
        """,
        "CMakeLists.txt": """
            cmake_minimum_required(VERSION 3.18)
            project(demo C)
            include(ArchFlags)
            add_executable(demo)
            archflags_multiversion(demo SOURCES main.c)
            install(TARGETS demo DESTINATION .)
        """,
        "main.c": LEVEL_H + '#include <stdio.h>\nint main(void) { printf("%d", level()); }',
    }
    write(tmp_path, files)
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", cwd=tmp_path)
    run(sys.executable, "-m", "zipfile", "-e", *tmp_path.glob("dist/*.whl"), tmp_path / "site")
    (tmp_path / "site/demo").chmod(0o755)
    assert outputs(tmp_path / "site/demo") == ["1", "1", "3"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("archflags_multiversion(demo main.c)", "write archflags_multiversion(target SOURCES"),
        ("archflags_multiversion(demo SOURCES main.c)", "call archflags_apply() before"),
        ("archflags_guard(other)", "write archflags_guard(target)"),
    ],
)
def test_misuse(tmp_path, call, message):
    need("make")
    lines = "cmake_minimum_required(VERSION 3.18)", "project(demo NONE)", "include(ArchFlags)"
    write(tmp_path, {"CMakeLists.txt": "\n".join([*lines, "add_executable(demo)", call])})
    result = run("cmake", f"-DCMAKE_MODULE_PATH={MODULE_FOLDER}", ".", cwd=tmp_path, check=False)
    assert message in " ".join(result.stderr.split())
