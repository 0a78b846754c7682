"""The emitted module, and the Python API with the same two functions."""

import runpy
import sys

import pytest

import archflags
from archflags.plan.flags import flags_for
from archflags.toolchain.identify import identify
from support import fleet_file, need, run, write
from support.emulation import runs_on
from support.plans import COMPILERS
from support.python_builds import (
    CORE2,
    V3,
    call_backend,
    edit,
    example,
    runs_on_core2,
    unpacked_wheel,
)
from support.toolchains import PROGRAM, emit


@pytest.fixture(params=["emitted", "api"])
def ask(request, tmp_path):
    """Calls a function of either kind for a fleet."""

    def call(fleet, function, *arguments):
        if request.param == "api":
            return getattr(archflags.resolve(fleet_file(tmp_path, fleet)), function)(*arguments)
        module = emit("setuptools", fleet, tmp_path / "fleet_flags.py")
        return runpy.run_path(module)[function](*arguments)

    return call


@pytest.mark.parametrize("compiler", COMPILERS)
def test_flags_fit_the_compiler_in_cc(ask, tmp_path, monkeypatch, compiler):
    fleet = "hosts: [skylake]\nrequire: [aes]"
    monkeypatch.setenv("CC", f"{need(compiler)} -pthread")
    baseline = archflags.resolve(fleet_file(tmp_path, fleet)).baseline
    assert ask(fleet, "compile_args") == flags_for(baseline, identify([compiler]))


def test_an_old_gcc_gets_no_level_name(ask, tmp_path):
    old = tmp_path / "old gcc"
    old.write_text('#!/bin/sh\nexec gcc -U__GNUC__ -D__GNUC__=9 "$@"')
    old.chmod(0o755)
    assert {"-march=x86-64", "-mavx2"} <= set(ask(V3, "compile_args", str(old)))


@pytest.mark.parametrize(
    ("level", "banner", "flags"),
    [
        ("v3", "19.29.30154 for x64", ["/arch:AVX2"]),
        ("v2", "19.40.33811 for x64", ["/arch:SSE4.2"]),
        ("v2", "19.39.33523 for x64", ["/arch:SSE2"]),
        ("v3", "19.40.33811 for ARM64", []),
    ],
)
def test_msvc_is_known_by_its_banner(ask, tmp_path, level, banner, flags):
    cl = tmp_path / "cl.exe"
    cl.write_text(f"#!/bin/sh\necho 'Microsoft (R) C/C++ Optimizing Compiler Version {banner}' >&2")
    cl.chmod(0o755)
    assert ask(f"hosts: [x86-64-{level}]", "compile_args", str(cl)) == flags


def test_windows_gets_msvc_flags_without_cl_on_path(ask, monkeypatch):
    monkeypatch.setattr("sysconfig.get_platform", lambda: "win-amd64")
    monkeypatch.setattr("sys.version", "3.12.3 (tags/v3.12.3) [MSC v.1938 64 bit (AMD64)]")
    assert ask(V3, "compile_args") == ["/arch:AVX2"]


def test_another_target_gets_no_flags(ask):
    assert ask(V3, "compile_args", need("aarch64-linux-gnu-gcc", "gcc-aarch64-linux-gnu")) == []


@pytest.mark.parametrize("compiler", ["absent-cc", "true", "'gcc"])
def test_what_is_no_compiler_is_an_error(ask, compiler):
    with pytest.raises((archflags.ArchflagsError, RuntimeError)):
        ask(V3, "compile_args", compiler)


def test_a_compiler_that_only_poses_as_gcc_is_an_error(ask):
    with pytest.raises((archflags.ArchflagsError, RuntimeError), match="not a known compiler"):
        ask(V3, "compile_args", f"{need('gcc')} -D__INTEL_COMPILER=2021")


def test_the_api_takes_a_name_and_version(tmp_path):
    assert archflags.resolve(fleet_file(tmp_path, V3)).compile_args("msvc@19.29") == ["/arch:AVX2"]


def test_cmake_args_beat_a_hard_coded_native(ask, tmp_path):
    lists = """
        cmake_minimum_required(VERSION 3.18)
        project(p C)
        set(CMAKE_C_FLAGS "-O3 -march=native")
        add_executable(main main.c)
    """
    project = write(tmp_path / "my project", {"CMakeLists.txt": lists, "main.c": PROGRAM})
    run("cmake", "-GNinja", "-Bbuild", *ask(CORE2, "cmake_args"), cwd=project)
    run("ninja", "-C", project / "build")
    assert runs_on("core2duo", project / "build/main")


def test_a_setup_py_uses_the_module_without_the_hook(tmp_path):
    project = example("setuptools", tmp_path)
    edit(project / "pyproject.toml", "[tool.archflags]\nfleet", "[tool.other]\nname")
    edit(project / "setup.py", '"-march=native"]', '"-march=native", *compile_args()]')
    edit(project / "setup.py", "from setuptools", "from fleet_flags import *\nfrom setuptools")
    emit("setuptools", CORE2, project / "fleet_flags.py")
    call_backend(project, "setuptools.build_meta", "build_wheel", "dist")
    assert runs_on_core2(unpacked_wheel(project))


def test_it_needs_only_the_standard_library_and_keeps_names_as_text(tmp_path):
    name = '""" \\N \\'
    emit("setuptools", f"hosts: [{{name: '{name}', cpu: haswell}}]", tmp_path / "fleet_flags.py")
    code = "from fleet_flags import *; print(compile_args(), open(cmake_args()[0][24:]).read())"
    output = run(sys.executable, "-S", "-W", "error", "-c", code, cwd=tmp_path).stdout
    assert output.startswith("['-march=x86-64-v3'")
    assert name in output
