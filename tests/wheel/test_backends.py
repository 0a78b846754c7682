"""Each backend with another binding tool, in projects that ask for -march=native."""

import sysconfig

import pybind11
import pytest

from support import archflags, need, run, write
from support.wheels import FLEET, HERE, LEVEL, Site, module, tier_files, wheel_of


def pyproject(requires, backend, more=""):
    table = f"[build-system]\nrequires = {requires}\nbuild-backend = '{backend}'\n"
    return f"{table}[project]\nname = 'demo'\nversion = '1'\n{more}"


CORE = LEVEL + "int value() { return LEVEL; }"
PYBIND11 = {
    "pyproject.toml": pyproject(
        ["setuptools", "pybind11"],
        "setuptools.build_meta",
        "[tool.archflags]\nfleet = 'fleet.yaml'\n[tool.setuptools]\npackages = []",
    ),
    "fleet.yaml": FLEET,
    "setup.py": """import os, setuptools
more = {"extra_compile_args": ["-march=native"], "extra_objects": [os.environ["BINDINGS"]]}
setuptools.setup(ext_modules=[setuptools.Extension("demo.m", ["core.cpp"], **more)])
""",
    "core.cpp": CORE,
    "m.cpp": """#include <pybind11/pybind11.h>
    namespace py = pybind11;
    int value();
    struct Point { int x; };
    PYBIND11_MODULE(m, m) {
        m.doc() = "Its doc.";
        m.def_submodule("inner").def("value", value);
        py::class_<Point>(m, "Point").def(py::init<int>()).def_readonly("x", &Point::x).def(
            py::pickle([](const Point &p) { return p.x; }, [](int x) { return Point{x}; }));
    }""",
}
NANOBIND = {
    "pyproject.toml": pyproject(
        ["scikit-build-core", "nanobind"],
        "scikit_build_core.build",
        "[tool.scikit-build]\ncmake.build-type = 'None'",
    ),
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.18)
    project(demo CXX)
    find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
    find_package(nanobind CONFIG REQUIRED)
    add_compile_options(-march=native)
    add_library(core SHARED core.cpp)
    nanobind_add_module(m NOMINSIZE m.cpp)
    set_target_properties(nanobind-static PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
    target_link_libraries(m PRIVATE core)
    set_target_properties(m PROPERTIES INSTALL_RPATH $ORIGIN/lib)
    install(TARGETS m DESTINATION demo)
    install(TARGETS core DESTINATION demo/lib)
    """,
    "core.cpp": CORE,
    "m.cpp": """#include <nanobind/nanobind.h>
    namespace nb = nanobind;
    int value();
    struct Point { int x; };
    NB_MODULE(m, m) {
        m.doc() = "Its doc.";
        m.def_submodule("inner").def("value", value);
        nb::class_<Point>(m, "Point").def(nb::init<int>()).def_ro("x", &Point::x)
            .def("__getstate__", [](const Point &p) { return p.x; })
            .def("__setstate__", [](Point &p, int x) { new (&p) Point{x}; });
    }""",
}
CYTHON = {
    "pyproject.toml": pyproject(["meson-python", "cython"], "mesonpy"),
    "meson.build": """project('demo', 'c', 'cython')
    import('python').find_installation(pure: false).extension_module(
        'm', 'm.pyx', c_args: ['-O0', '-march=native'], install: true, subdir: 'demo')
    """,
    "m.pyx": '''"""Its doc."""
cdef extern from *:
    """'''
    + LEVEL
    + '''"""
    int LEVEL
cdef class Point:
    cdef readonly int x
    def __init__(self, x): self.x = x
class inner:
    value = lambda: LEVEL
''',
}
CHECK = """import pickle, demo.m as m
print(m.__name__, m.__doc__, pickle.loads(pickle.dumps(m.Point(7))).x, m.inner.value())"""


def assert_each_tier(project, **options):
    site = Site(wheel_of(project, project.with_name("out"), **options))
    assert site.output(CHECK) == f"demo.m Its doc. 7 {HERE}"
    assert site.output(CHECK, "core2duo") == "demo.m Its doc. 7 1"


@pytest.mark.parametrize("files", [NANOBIND, CYTHON], ids=["nanobind", "cython"])
def test_a_project_gets_each_tier(tmp_path, files):
    need("g++")
    assert_each_tier(write(tmp_path / "a project", files))


def test_a_pybind11_project_gets_each_tier(tmp_path):
    project, bindings = write(tmp_path / "a project", PYBIND11), tmp_path / "bindings.o"
    # pybind11 takes long to compile, so all tiers link one object of it.
    includes = (f"-I{folder}" for folder in (pybind11.get_include(), sysconfig.get_path("include")))
    run(need("g++"), "-march=x86-64", "-fPIC", *includes, "-c", project / "m.cpp", "-o", bindings)
    assert_each_tier(project, env={"BINDINGS": bindings})


def test_a_project_with_the_table_and_the_cmake_module_gets_each_tier(tmp_path):
    table = "[tool.archflags]\nfleet = 'fleet.yaml'"
    files = {
        "pyproject.toml": pyproject(["scikit-build-core"], "scikit_build_core.build", table),
        "fleet.yaml": FLEET,
        "m.c": module("m"),
        "CMakeLists.txt": """cmake_minimum_required(VERSION 3.18)
        project(demo C)
        include(archflags.cmake)
        find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
        python_add_library(m MODULE m.c WITH_SOABI)
        install(TARGETS m DESTINATION .)
        """,
    }
    project = write(tmp_path / "project", files)
    archflags("emit", "cmake", project / "fleet.yaml", "-o", project / "archflags.cmake")
    wheel = wheel_of(project, tmp_path / "out")
    assert len(tier_files(wheel)) == 2
    assert Site(wheel).output("import m; print(m.value())") == str(HERE)
