"""`archflags exec` with real build systems."""

import os
import signal
import subprocess
import sys

import pytest

from archflags.launcher.environment import build_environment
from archflags.plan.resolve import load_plan
from support import archflags, fleet_file, need, run, write
from support.launching import CORE2, HASWELL, MAIN, NO_AVX, SAYS_LEVEL
from support.placements import DIRECT, placements


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    files = {
        "fleet.yaml": CORE2,
        "v3.yaml": HASWELL,
        "level.c": SAYS_LEVEL,
        "safe.c": NO_AVX + MAIN,
    }
    monkeypatch.chdir(write(tmp_path / "my project", files))
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))
    return tmp_path / "my project"


def under(*command, fleet="fleet.yaml", **options):
    return archflags("exec", fleet, "--", *command, **options)


def level(program="./level"):
    return run(program).stdout.strip()


def test_every_placement_in_cmake(project):
    placements(project)
    under("cmake", "-B", "b", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release")
    summary = under("cmake", "--build", "b", "--target", "all", *DIRECT).stderr
    assert "replaced -march=native in" in summary


def test_compilers_by_every_name(project):
    names = ["cc", "gcc-11", "x86_64-linux-gnu-gcc", "clang-19", "musl-gcc", "ccache gcc", "$CC"]
    for name in names[:-2]:
        need(name)
    script = "".join(f"{name} -march=native -c safe.c\n" for name in names)
    cross = need("aarch64-linux-gnu-gcc", "gcc-aarch64-linux-gnu")
    script += f"{os.path.basename(cross)} -march=armv8-a -c safe.c"
    under("sh", "-ec", script, env={"CC": f"{need('gcc')} -O1"})
    write(project, {"Makefile": "all:\n\t$(CC) -march=native -c safe.c\n"})
    under("make", f"CC={need('gcc')}")
    under(need("gcc"), "-march=native", "-c", "safe.c")


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_a_fixed_path_with_native_fails_clearly(compiler):
    under("sh", "-c", f"{need(compiler)} -c safe.c")
    failed = under("sh", "-c", f"{need(compiler)} -march=native -c level.c", check=False)
    assert failed.returncode
    assert "called directly" in failed.stderr


def test_the_summary_gives_the_line_to_add(project):
    script = "cc -march=native -c safe.c; cc -mavx2 -c level.c"
    failed = under("sh", "-c", script, check=False)
    assert failed.returncode == 1
    assert "replaced -march=native in 1 file\n  refused -mavx2 in level.c" in failed.stderr
    fleet_file(project, CORE2 + failed.stderr.splitlines()[-2].strip())
    assert "dropped -mavx2 from level.c" in under("sh", "-c", script).stderr
    assert "not checked" in under("true").stderr


def test_status_and_signals_pass_through():
    assert under("sh", "-c", "exit 7", check=False).returncode == 7
    assert under("sh", "-c", "kill -TERM $$", check=False).returncode == -signal.SIGTERM
    assert under("no-such-program", check=False).returncode == 2
    script = "trap 'exit 9' TERM; echo ready; while :; do sleep 0.05; done"
    command = [sys.executable, "-m", "archflags", "exec", "fleet.yaml", "--", "sh", "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(30) == 9


@pytest.mark.parametrize("fleets", [("fleet", "v3"), ("v3", "fleet"), ("fleet", "fleet")])
def test_nested_runs_obey_both_fleets(fleets):
    inner = [sys.executable, "-m", "archflags", "exec", f"{fleets[1]}.yaml", "--"]
    script = "cc -march=native level.c -o level; echo $GOAMD64"
    result = under(*inner, "sh", "-c", script, fleet=f"{fleets[0]}.yaml")
    assert (level(), result.stdout) == ("v1", "v1\n")
    assert result.stderr.count("replaced") == 2


@pytest.mark.parametrize("way", ["ccache gcc", "$REAL gcc", "gcc"])
def test_ccache_never_returns_another_baseline(project, way):
    env = {"REAL": need("ccache"), "CCACHE_COMPILERCHECK": "content"}
    if way == "gcc":
        (project / "masquerade").mkdir()
        (project / "masquerade/gcc").symlink_to(env["REAL"])
        env["PATH"] = f"{project / 'masquerade'}:{os.environ['PATH']}"
    script = ["sh", "-c", f"{way} -march=native -c level.c && gcc level.o -o level"]
    run(*script, env=env)
    assert level() == "native"
    for text, expected in ((HASWELL, "v3"), (CORE2, "v1"), (HASWELL, "v3")):
        fleet_file(project, text)
        under(*script, env=env)
        assert level() == expected
    assert "direct_cache_hit\t0" not in run("ccache", "--print-stats").stdout


def test_autoconf_probes_and_a_later_make(project):
    configure = """AC_INIT([p], [1])
AC_PROG_CC
CFLAGS=-mavx2
AC_COMPILE_IFELSE([AC_LANG_PROGRAM()], [echo compiles])
AC_RUN_IFELSE([AC_LANG_PROGRAM()], [], [echo does not run], [:])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
"""
    rule = "level: level.c\n\t@CC@ -march=native level.c -o level\n"
    write(project, {"configure.ac": configure, "Makefile.in": rule})
    run(need("autoconf"))
    assert "compiles\ndoes not run" in under("./configure", "CC=gcc").stdout
    run("make")
    assert level() == "v1"
    need("aarch64-linux-gnu-gcc", "gcc-aarch64-linux-gnu")
    write(project, {"cross.sh": "./configure --host=aarch64-linux-gnu"})
    under("sh", "cross.sh")
    assert "aarch64-linux-gnu-gcc" in (project / "Makefile").read_text()


def test_a_meson_folder_follows_the_fleet_later(project):
    build = """project('p', 'c')
cc = meson.get_compiler('c')
assert(cc.has_argument('-mavx512f'))
assert(cc.run('int main(void) { return 0; }', args: '-mavx512f').returncode() != 0)
executable('level', 'level.c', c_args: '-march=native')
"""
    write(project, {"meson.build": build, "fleet.yaml": HASWELL})
    under("meson", "setup", "b")
    run("ninja", "-C", "b")
    assert level("b/level") == "v3"

    fleet_file(project, CORE2)
    under("ninja", "-C", "b")
    assert level("b/level") == "v1"

    fleet_file(project, HASWELL)
    run("ninja", "-C", "b", "clean")
    run("ninja", "-C", "b")
    assert level("b/level") == "v3"

    write(project, {"fleet.yaml": "hosts: []", "level.c": MAIN})
    assert "archflags exec" in run("ninja", "-C", "b", check=False).stdout


def test_a_cache_folder_with_spaces(project):
    write(project, {"Makefile": "all:\n\t$(CC) -march=native -c safe.c\n"})
    under("make", env={"XDG_CACHE_HOME": project / "my cache"})


# A build backend that only compiles level.c, to keep the installers' runs short.
BACKEND = """
import subprocess, zipfile

def build_wheel(folder, config_settings=None, metadata_directory=None):
    subprocess.run(["cc", "-march=native", "level.c", "-o", "level"], check=True)
    name = "level-1-py3-none-linux_x86_64.whl"
    with zipfile.ZipFile(f"{folder}/{name}", "w") as wheel:
        wheel.write("level")
        for file, text in {
            "METADATA": "Metadata-Version: 2.1\\nName: level\\nVersion: 1\\n",
            "WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: false\\nTag: py3-none-linux_x86_64\\n",
            "RECORD": "level,,\\n",
        }.items():
            wheel.writestr(f"level-1.dist-info/{file}", text)
    return name
"""


@pytest.mark.parametrize("tool", ["pip", "uv"])
def test_wheel_caches_keep_baselines_apart(project, tool):
    table = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n"
    files = {"pyproject.toml": table, "backend.py": BACKEND, "level.c": SAYS_LEVEL}
    run("tar", "czf", "level-1.tar.gz", write(project / "level-1", files).name)
    options = ["--no-index", "--find-links", project.as_uri(), "--no-build-isolation", "level"]
    command = {
        "pip": [sys.executable, "-m", "pip", "install", *options],
        "uv": ["uv", "pip", "install", "--python", sys.executable, *options],
    }[tool]
    env = {f"{tool.upper()}_CACHE_DIR": project / "wheels"}
    run(*command, "--target", "native", env=env)
    assert list((project / "wheels").rglob("level*.whl"))
    under(*command, "--target", "v3", fleet="v3.yaml", env=env)
    under(*command, "--target", "v1", "--cache-dir", project / "wheels")
    for expected in ("native", "v3", "v1"):
        assert level(f"{expected}/level") == expected


def test_setuptools_does_not_reuse_its_build_folder(project):
    setup = """from setuptools import Extension, setup
setup(name="p", ext_modules=[Extension("p", ["level.c"], extra_compile_args=["-march=native"])])
"""
    write(project, {"setup.py": setup})
    command = [sys.executable, "setup.py", "-q", "build"]
    run(*command)
    [library] = project.glob("build/lib*/*.so")
    assert b"\0native\0" in library.read_bytes()
    under(*command)
    assert b"\0v1\0" in library.read_bytes()


def test_go():
    assert under(need("go", "golang-go"), "env", "GOAMD64", fleet="v3.yaml").stdout == "v3\n"


def test_code_that_relied_on_native_for_an_intrinsic_gets_the_way_out(project):
    source = "#include <pmmintrin.h>\n__m128 f(__m128 a) { return _mm_hadd_ps(a, a); }\n"
    write(project, {"sum.c": source, "exact.yaml": f"{CORE2}baseline: exact\n"})
    command = ("cc", "-march=native", "-mtune=native", "-c", "sum.c")
    summary = under(*command, check=False).stderr
    assert "replaced -march=native" in summary
    assert "`baseline: exact` adds sse3" in summary
    under(*command, fleet="exact.yaml")


def test_a_cross_build_gets_no_default_compiler(project):
    command = ["./configure", "--host=aarch64-linux-gnu"]
    assert "CC" not in build_environment(load_plan(project / "fleet.yaml"), command=command)


@pytest.mark.parametrize(("options", "env"), [(["-v"], {}), ([], {"ARCHFLAGS_VERBOSE": 1})])
def test_verbose_shows_each_program_and_each_changed_flag(options, env):
    build = ("exec", "fleet.yaml", "--", "sh", "-c", "cc -march=native -c safe.c")
    lines = archflags(*options, *build, env=env).stderr.splitlines()
    assert lines[0] == "archflags: running sh -c 'cc -march=native -c safe.c'"
    assert (
        lines[1] == "archflags: safe.c: removed -march=native; added -march=x86-64 -mtune=generic"
    )
    assert "/cc -march=x86-64 -mtune=generic -c safe.c" in lines[2]
    assert "running" not in archflags(*build).stderr
