"""Every way of building tiers obeys the tuning file, and the baseline still runs on a Core 2."""

import sys
import zipfile

from support import archflags, need, qemu, run, write
from support.tuning import HOW, SOURCES, TUNED, TUNING, UNTUNED, tuned_project


def outputs(*command, **options):
    return [qemu(cpu, *command, **options).stdout.strip() for cpu in ("Haswell", "core2duo")]


def test_dispatch(tmp_path):
    need("clang-19")
    folder = tuned_project(tmp_path)
    for flags in (["-O2"], ["-O2", "-flto"]):
        archflags("dispatch", "fleet.yaml", *SOURCES, "-o", "all.o", "--", *flags, cwd=folder)
        run("gcc", "main.c", "all.o", "-o", "program", cwd=folder)
        assert outputs(folder / "program") == [TUNED, UNTUNED]


def test_dispatch_of_cxx_by_two_compilers(tmp_path):
    source = f"""{HOW}
#include <stdexcept>
#include <vector>
std::vector<int> shared{{1, 2}};
void fail() {{ shared.push_back(3); throw std::runtime_error(HOW); }}
"""
    main = """#include <cstdio>
#include <stdexcept>
#include <vector>
extern std::vector<int> shared;
void fail();
int main() { try { fail(); } catch (std::exception &e) { printf("%s %d", e.what(), shared[2]); } }
"""
    folder = tuned_project(tmp_path, TUNING.replace("b.c,", "b.cpp,"))
    write(folder, {"src/b.cpp": source, "main.cpp": main})
    archflags("dispatch", "fleet.yaml", "src/b.cpp", "-o", "b.o", "--compiler", "g++", cwd=folder)
    run(need("g++"), "main.cpp", "b.o", "-o", "program", cwd=folder)
    assert outputs(folder / "program") == ["clang+tuned 3", "gcc 3"]


def test_multiversion_and_again_when_the_file_changes(tmp_path):
    lists = f"""cmake_minimum_required(VERSION 3.18)
project(p C)
include(ArchFlags)
archflags_apply(FLEET fleet.yaml)
add_executable(program main.c)
archflags_multiversion(program SOURCES {" ".join(SOURCES)})
"""
    folder = write(tuned_project(tmp_path), {"CMakeLists.txt": lists})
    modules = f"-DCMAKE_MODULE_PATH={archflags('cmake-dir').stdout.strip()}"
    run("cmake", "-GNinja", "-B", "out", modules, "-DCMAKE_BUILD_TYPE=Release", cwd=folder)
    run("cmake", "--build", "out", cwd=folder)
    assert outputs(folder / "out/program") == [TUNED, UNTUNED]
    write(folder, {"tuning.yaml": TUNING.replace("src/a.c", "src/c.c")})
    run("cmake", "--build", "out", cwd=folder)
    assert outputs(folder / "out/program") == ["gcc clang+tuned gcc+tuned", UNTUNED]


def test_build(tmp_path):
    folder = tuned_project(tmp_path / "project")
    compile_it = "gcc", "-O2", "main.c", *SOURCES, "-o", "program"
    options = "-o", tmp_path / "out", "--take", "program"
    archflags("build", "fleet.yaml", *options, "--", *compile_it, cwd=folder)
    printed = [
        run(tmp_path / "out/program", env={"ARCHFLAGS_TIER": tier}).stdout.strip()
        for tier in ("x86-64-v3", "x86-64")
    ]
    assert printed == [TUNED, UNTUNED]


def test_wheel(tmp_path):
    module = """#include <Python.h>
const char *a(void), *b(void), *c(void);
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "how"};
PyMODINIT_FUNC PyInit_how(void) {
  printf("%s %s %s\\n", a(), b(), c());
  return PyModule_Create(&definition);
}
"""
    setup = f"""from setuptools import Extension, setup
setup(name="how", version="1", packages=[], ext_modules=[Extension("how", {["how.c", *SOURCES]})])
"""
    folder = write(tuned_project(tmp_path / "project"), {"how.c": module, "setup.py": setup})
    done = archflags("wheel", "fleet.yaml", ".", "-o", tmp_path, "--no-isolation", cwd=folder)
    zipfile.ZipFile(done.stdout.strip()).extractall(tmp_path / "site")
    assert outputs(sys.executable, "-c", "import how", cwd=tmp_path / "site") == [TUNED, UNTUNED]
