import shutil
import sys
import tarfile

import pytest

from archflags.isa.levels import Target
from archflags.launcher.environment import build_environment
from archflags.plan.resolve import load_plan
from support import EXAMPLES, need, qemu, run, write
from support.python_builds import (
    CORE2,
    TABLE,
    V3,
    announcements,
    build,
    call_backend,
    edit,
    example,
    runs_on_core2,
    unpacked_wheel,
)

BACKEND = "setuptools.build_meta"

# A compiler by its full path after project(), and a launcher of the project's own: no shim sees it.
CMAKE_LISTS = """
cmake_minimum_required(VERSION 3.18)
project(checksum C)
set(CMAKE_C_COMPILER {compiler})
set(CMAKE_C_COMPILER_LAUNCHER env)
set(CMAKE_C_FLAGS "${{CMAKE_C_FLAGS}} -O3 -march=native")
include(ArchFlags)
add_library(checksum MODULE checksum.c)
target_include_directories(checksum PRIVATE "${{HEADERS}}")
set_target_properties(checksum PROPERTIES PREFIX "")
install(TARGETS checksum DESTINATION .)
"""

RUN_CMAKE = """
import subprocess, sysconfig
headers = "-DHEADERS=" + sysconfig.get_path("include")
def run_cmake():
    subprocess.run(["cmake", "-S.", "-Bbuild", "-GUnix Makefiles", headers], check=True)
    subprocess.run(["cmake", "--build", "build"], check=True)
"""

BEFORE_SETUP = f"""{RUN_CMAKE}
run_cmake()
from setuptools import setup
setup(py_modules=[])
"""

INSIDE_SETUP = f"""{RUN_CMAKE}
import shutil
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
class Build(build_ext):
    def build_extension(self, extension):
        run_cmake()
        self.mkpath(self.build_lib)
        shutil.copy("build/checksum.so", self.get_ext_fullpath("checksum"))
setup(ext_modules=[Extension("checksum", [])], cmdclass={{"build_ext": Build}})
"""


@pytest.fixture
def project(tmp_path):
    return example("setuptools", tmp_path)


def with_cmake(project, setup):
    need("make")
    lists = CMAKE_LISTS.format(compiler=need("gcc"))
    write(project, {"CMakeLists.txt": lists, "setup.py": setup})


def setup_py(project, *arguments, **options):
    return run(sys.executable, "setup.py", *arguments, cwd=project, **options)


def test_what_a_native_build_left_is_not_reused(project):
    def works():
        call_backend(project, BACKEND, "build_wheel", "dist")
        return runs_on_core2(unpacked_wheel(project))

    edit(project / "pyproject.toml", TABLE, "# no table\n")
    assert not works()
    edit(project / "pyproject.toml", "# no table\n", TABLE)
    assert works()


def test_a_build_in_place_is_repeated_only_when_the_fleet_changes(project):
    def compiles(fleet):
        write(project, {"fleet.yaml": fleet})
        return "checksum.c" in setup_py(project, "build_ext", "--inplace").stdout

    assert [compiles(fleet) for fleet in (V3, V3, CORE2)] == [True, False, True]
    assert runs_on_core2(project)


def test_a_prebuilt_library_that_is_replaced_reaches_the_build(project):
    setup = "from setuptools import setup\nsetup(packages=['pkg'], package_data={'': ['*.so']})"
    write(project, {"setup.py": setup, "pkg/__init__.py": ""})
    for release in ("first", "second"):
        write(project, {"pkg/vendor.so": release})
        setup_py(project, "build")
        assert (project / "build/lib/pkg/vendor.so").read_text() == release


def test_an_sdist_holds_the_fleet_and_its_wheel_obeys(project):
    assert len(announcements(build(project))) == 1
    with tarfile.open(project / "dist/checksum-1.0.tar.gz") as sdist:
        assert "checksum-1.0/fleet.yaml" in sdist.getnames()
    assert runs_on_core2(unpacked_wheel(project))


def test_an_editable_build_obeys_with_a_compiler_given_by_path(project):
    call_backend(project, BACKEND, "build_editable", "dist", env={"CC": need("gcc")})
    assert runs_on_core2(project)


def test_a_setup_py_that_runs_cmake_in_a_command(project):
    with_cmake(project, INSIDE_SETUP)
    write(project, {"own.cmake": "set(OWN ON)"})
    check = 'if(NOT OWN)\nmessage(FATAL_ERROR "no toolchain")\nendif()\nadd_library'
    edit(project / "CMakeLists.txt", "add_library", check)
    edit(project / "setup.py", "        run_cmake()", "        run_cmake(), run_cmake()")
    env = {"CMAKE_TOOLCHAIN_FILE": project / "own.cmake"}
    call_backend(project, BACKEND, "build_wheel", "dist", env=env)
    assert runs_on_core2(unpacked_wheel(project))


def test_a_setup_py_that_runs_cmake_first_of_all(project):
    with_cmake(project, BEFORE_SETUP)
    assert len(announcements(build(project, "-w"))) == 1
    assert runs_on_core2(project / "build")
    write(project, {"fleet.yaml": V3})
    setup_py(project, "--version")
    assert not runs_on_core2(project / "build")


def test_a_cmake_folder_from_before_the_table_is_rebuilt(project):
    with_cmake(project, BEFORE_SETUP)
    edit(project / "CMakeLists.txt", "include(ArchFlags)", "")
    edit(project / "CMakeLists.txt", "set(CMAKE_C_COMPILER_LAUNCHER env)", "")
    edit(project / "pyproject.toml", TABLE, "# no table\n")
    setup_py(project, "--version")
    assert not runs_on_core2(project / "build")
    edit(project / "pyproject.toml", "# no table\n", TABLE)
    setup_py(project, "--version")
    assert runs_on_core2(project / "build")


def test_make_rebuilds_when_the_fleet_changes_and_only_then(project):
    makefile = "checksum.so: checksum.c\n\tgcc -shared -fPIC -O3 -march=native -I$(H) $< -o $@\n"
    script = "import os, sysconfig\nos.system('make H=' + sysconfig.get_path('include'))"
    files = {"Makefile": makefile, "setup.py": script, "fleet.yaml": V3}
    write(project, {**files, "venv/pyvenv.cfg": "", "venv/other.so": ""})
    need("make")
    setup_py(project)
    assert not runs_on_core2(project)
    assert "up to date" in setup_py(project).stdout
    write(project, {"fleet.yaml": CORE2})
    blob = write(project, {"vendor/blob.o": ""}) / "vendor/blob.o"
    before = blob.stat()
    setup_py(project)
    assert blob.stat().st_ctime_ns == before.st_ctime_ns
    assert runs_on_core2(project)


def test_classic_scikit_build(project):
    lists = (EXAMPLES / "scikit-build-core/CMakeLists.txt").read_text()
    write(project, {"CMakeLists.txt": lists, "setup.py": "from skbuild import setup\nsetup()"})
    result = call_backend(project, BACKEND, "build_wheel", "dist")
    assert len(announcements(result)) == 1
    assert runs_on_core2(unpacked_wheel(project) / "checksum-1.0.data/data")


def test_a_compiler_that_nothing_can_reach_fails_on_native(project):
    script = (
        f"import subprocess\nsubprocess.check_call([{need('gcc')!r}, '-march=native', '-c', 'a.c'])"
    )
    write(project, {"setup.py": script, "a.c": "int a;"})
    result = setup_py(project, check=False)
    assert result.returncode != 0
    assert "archflags: error: -march=native" in result.stderr


def test_a_build_for_a_tier_gets_the_tier(project):
    tier = build_environment(load_plan(project / "fleet.yaml"), Target.parse("x86-64-v3"))
    edit(
        project / "checksum.c",
        "static PyObject",
        "#ifndef __AVX2__\n#error\n#endif\nstatic PyObject",
    )
    assert "building for x86-64-v3" in setup_py(project, "build_ext", env=tier).stderr


def test_a_misspelt_key_ends_the_build(project):
    edit(project / "pyproject.toml", "fleet = ", "fleets = ")
    result = setup_py(project, "build", check=False)
    assert result.returncode == 2
    assert "pyproject.toml:11: unknown key 'fleets'" in result.stderr
    assert "Traceback" not in result.stderr


def test_other_programs_in_the_project_are_left_alone(project):
    script = "import os; print('ARCHFLAGS_LAUNCHERS' in os.environ)"
    write(project, {"build_wheel.py": script})
    for arguments in (
        ["build_wheel.py", "setup.py"],
        ["build_wheel.py", "build_wheel"],
        ["-c", script, "build_wheel"],
    ):
        assert run(sys.executable, *arguments, cwd=project).stdout == "False\n"


def test_a_python_that_runs_no_build_shows_no_trace_of_archflags(project):
    script = """import sys, importlib.metadata as m
print([name for name in [*sys.modules, *map(repr, sys.meta_path)] if "archflags" in name])
print(sum(dist.name == "archflags" for dist in m.distributions()))"""
    assert run(sys.executable, "-c", script, cwd=project).stdout == "[]\n1\n"


def test_a_broken_pyproject_without_the_table_is_not_our_business(project):
    write(project, {"pyproject.toml": "a fleet, archflags [", "setup.py": "print('ran')"})
    assert setup_py(project).stdout == "ran\n"


@pytest.mark.parametrize("frontend", [["-m", "build", "-wnx"], ["setup.py", "bdist_wheel"]])
def test_a_native_archive_leaves_no_wheel(project, frontend):
    kernel = "int k(int *a, int n) { int s = 0; while (n--) s += a[n] * a[n]; return s; }"
    write(project, {"k.c": kernel})
    run("sh", "-ec", "cc -O3 -fPIC -march=native -c k.c; ar rc libk.a k.o", cwd=project)
    linked = '"-march=native"], extra_link_args=["-Wl,-u,k", "libk.a"]'
    edit(project / "setup.py", '"-march=native"]', linked)
    done = run(sys.executable, *frontend, cwd=project, check=False)
    assert done.returncode == 1
    assert "an object from an earlier build: libk.a(k.o)" in done.stdout + done.stderr
    assert not list(project.glob("dist/*.whl"))


def test_a_build_folder_outside_the_project_is_not_reused(project, tmp_path):
    write(project, {"setup.cfg": f"[build]\nbuild_base = {tmp_path}/outside\n"})
    for choice, works in (("off", False), ("", True)):
        call_backend(project, BACKEND, "build_wheel", "dist", env={"ARCHFLAGS_FLEET": choice})
        assert runs_on_core2(unpacked_wheel(project)) == works


def test_an_sdist_takes_a_fleet_from_outside_and_its_builder_may_choose_another(project, tmp_path):
    (project / "fleet.yaml").unlink()
    write(tmp_path, {"fleet.yaml": "hosts: [{name: secret, cpu: haswell}]", "old.yaml": CORE2})
    edit(project / "pyproject.toml", 'fleet = "fleet.yaml"', 'fleet = "../fleet.yaml"')
    setup_py(project, "sdist")
    shutil.unpack_archive(project / "dist/checksum-1.0.tar.gz", tmp_path / "elsewhere")
    unpacked = tmp_path / "elsewhere/checksum-1.0"
    assert "secret" not in (unpacked / "archflags-fleet.yaml").read_text()

    call_backend(unpacked, BACKEND, "build_wheel", "dist")
    below = qemu("core2duo", sys.executable, "-Sc", "import checksum", cwd=unpacked_wheel(unpacked))
    assert below.returncode == 1
    assert "built for x86-64-v3, and this CPU lacks" in below.stderr
    choice = {"ARCHFLAGS_FLEET": tmp_path / "old.yaml"}
    call_backend(unpacked, BACKEND, "build_wheel", "dist", env=choice)
    assert runs_on_core2(unpacked_wheel(unpacked))


def test_a_frontend_that_goes_unnoticed_is_held_by_the_entry_point(project):
    write(project, {"frontend.py": "import setuptools.build_meta as b; b.build_wheel('dist')"})
    assert "checked" in run(sys.executable, "frontend.py", cwd=project).stderr
    assert runs_on_core2(unpacked_wheel(project))
