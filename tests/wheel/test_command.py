"""`archflags wheel` as a user runs it."""

import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from support import EXAMPLES, SIGILL, archflags, builder_has, fleet_file, need, run, write
from support.interrupting import interrupt
from support.wheels import FLEET, HERE, LEVEL, METADATA, Site, members, module, tier_files, wheel_of

SEARCH = "import nearest; print(nearest.built_for(), nearest.find(bytes(range(256)), b'z' * 64))"

# A backend that costs next to nothing: it runs build.sh, and zips the folder `root`.
BACKEND = """import shutil, subprocess, sysconfig
def build_wheel(folder, config_settings=None, metadata_directory=None):
    words = [sysconfig.get_path("include"), repr(config_settings)]
    subprocess.run(["sh", "-e", "build.sh", *words], check=True)
    name = "demo-1-py3-none-linux_x86_64.whl"
    shutil.move(shutil.make_archive("made", "zip", "root"), f"{folder}/{name}")
    return name
"""
TABLE = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n"
COMPILE = 'cc -shared -fPIC -I"$1" -o root/m.so'


def scripted(folder, script, files=None):
    made = {"pyproject.toml": TABLE, "backend.py": BACKEND, "build.sh": script, "m.c": module("m")}
    metadata = {f"root/{name}": text for name, text in METADATA.items()}
    return write(folder / "project", made | metadata | (files or {}))


def refusal(folder, project, *options):
    """What a run that must fail prints. It may leave nothing behind."""
    scratch = write(folder, {"scratch/.keep": ""}) / "scratch"
    command = ["wheel", fleet_file(folder, FLEET), project, "-o", folder / "out", *options]
    done = archflags(*command, "--no-isolation", check=False, env={"TMPDIR": scratch})
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    assert not (folder / "out").exists() and os.listdir(scratch) == [".keep"]
    return done.stderr


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """A copy of the example, with what an ordinary build of it has left there."""
    project = tmp_path_factory.mktemp("example") / "nearest"
    shutil.copytree(EXAMPLES / "wheel", project, ignore=shutil.ignore_patterns("dist", "build"))
    run(sys.executable, "-m", "build", "-wn", "-o", project.with_name("native"), project)
    return project


@pytest.fixture(scope="module")
def example_wheel(example):
    before = snapshot(example)
    elsewhere = example.with_name("elsewhere")
    command = "wheel", example / "fleet.yaml", example, "-o", example.with_name("fleet")
    done = archflags(*command, env={"PIP_TARGET": elsewhere, "PIP_ROOT": elsewhere})
    assert not elsewhere.exists()
    assert snapshot(example) == before
    assert "x86-64-v3: built in" in done.stderr
    return Path(done.stdout.strip())


def test_the_ordinary_wheel_crashes_on_the_oldest_host(example):
    (wheel,) = example.with_name("native").glob("*.whl")
    assert Site(wheel).attempt(SEARCH, "core2duo").returncode == SIGILL


def test_the_example_runs_on_each_hosts_own_tier(example_wheel):
    site = Site(example_wheel)
    here = "AVX-512" if builder_has("avx512_vbmi2") else "AVX2"
    assert site.output(SEARCH) == f"{here} 1"
    assert site.output(SEARCH, "Dhyana") == "AVX2 1"
    assert site.output(SEARCH, "core2duo") == "SSE 1"


def test_pip_installs_it_under_the_ordinary_name(example, example_wheel, tmp_path):
    assert (example.with_name("native") / example_wheel.name).exists()
    run(sys.executable, "-m", "pip", "install", "--no-index", "--target", tmp_path, example_wheel)
    assert run(sys.executable, "-S", "-c", SEARCH, cwd=tmp_path).stdout.endswith(" 1\n")


def test_the_same_sources_give_the_same_bytes_wherever_they_lie(tmp_path):
    stamped = module("m", before="const char *const origin = __FILE__ __TIME__;")
    script = f'{COMPILE} -g "$PWD/m.c"; echo "$2" > root/settings.txt'
    project = scripted(tmp_path / "first", script, {"m.c": stamped})
    sdist = shutil.make_archive(tmp_path / "demo-1", "gztar", project.parent)
    settings = ["-C", "a=1", "-Cb=x=y", "-Ca=2"]
    first = wheel_of(project, project / "dist", *settings)
    elsewhere = write(tmp_path / "a b", {".keep": ""})
    second = wheel_of(sdist, tmp_path / "second", "-j1", *settings, env={"TMPDIR": elsewhere})
    assert first.read_bytes() == second.read_bytes()
    assert (Site(second).folder / "settings.txt").read_text() == "{'a': ['1', '2'], 'b': 'x=y'}\n"


def test_stale_objects_and_the_environments_march_reach_no_tier(tmp_path):
    need("make")
    makefile = "root/m.so: m.o\n\t$(CC) -shared $^ -o $@\n"
    project = scripted(tmp_path, 'make CPPFLAGS="-fPIC -I$1"', {"Makefile": makefile})
    write(project, {"m.o": "newer than its source"})
    variables = {"CFLAGS": "-march=nocona", "CC": "gcc"}
    site = Site(wheel_of(project, tmp_path / "out", env=variables))
    assert site.output("import m; print(m.value())") == str(HERE)


def test_a_pure_project_gets_its_ordinary_wheel(tmp_path):
    wheel = wheel_of(scripted(tmp_path, "touch root/pure.py"), tmp_path / "out")
    assert members(wheel) == ["pure.py", *sorted(METADATA), "demo-1.dist-info/RECORD"]


def test_a_failure_shows_the_compilers_error(tmp_path):
    broken = "#ifdef __AVX2__\nint x = undeclared;\n#endif\n"
    script = f"{COMPILE} m.c || {{ seq 500; false; }}"
    error = refusal(tmp_path, scripted(tmp_path, script, {"m.c": broken}))
    assert "the x86-64-v3 build failed" in error and "m.c:2:9: error:" in error
    assert len(error.splitlines()) < 100
    assert "\n250\n" in Path(error.split()[-1]).read_text()


def test_a_build_that_evades_the_shims_is_refused(tmp_path):
    script = f"{COMPILE} -mavx2 m.c".replace("cc", need("gcc"), 1)
    assert "did not reach m.so" in refusal(tmp_path, scripted(tmp_path, script))


@pytest.mark.parametrize("chosen_by_project", [False, True])
def test_a_tier_loses_the_extras_that_the_compiler_lacks(tmp_path, chosen_by_project):
    need("gcc-11")
    project = scripted(tmp_path, f"{COMPILE} m.c".replace("cc", "gcc-11", 1))
    fleet = fleet_file(tmp_path, FLEET + "dispatch: {tiers: [x86-64-v4+avx512fp16]}")
    variables = {} if chosen_by_project else {"CC": "gcc-11"}
    done = archflags("wheel", fleet, project, "--no-isolation", env=variables, cwd=tmp_path)
    assert "cannot build avx512fp16" in done.stderr
    assert tier_files(tmp_path / done.stdout.strip())[-1] == "x86_64_v4.m.so.tier"


def test_a_projects_own_avx2_flag_is_refused_until_the_fleet_drops_it(tmp_path):
    project = scripted(tmp_path, f"{COMPILE} -mavx2 src/m.c", {"src/m.c": module("m")})
    assert "-mavx2 needs avx2" in refusal(tmp_path, project)
    site = Site(wheel_of(project, tmp_path / "out", fleet=FLEET + "build: {drop: ['src/*']}"))
    assert site.output("import m; print(m.value())") == str(HERE)
    assert site.output("import m; print(m.value())", "core2duo") == "1"


def test_files_that_differ_are_named(tmp_path):
    script = "cc -dM -E -xc - </dev/null > root/macros.txt; echo $CC $PWD > root/config.py"
    project = scripted(tmp_path, script)
    assert "no selector can pick: macros.txt (line " in refusal(tmp_path, project)
    assert "macros.txt" in members(wheel_of(project, tmp_path / "out", "--from-baseline", "*.txt"))


IMPORTS_ITSELF = f'{COMPILE} m.c; cd root; {sys.executable} -c "import m; m.value()"'
TRAPS = "#ifdef __TBM__\n#define TRAP (__builtin_trap(), 0)\n#else\n#define TRAP 0\n#endif"
WITH_TBM = FLEET + "dispatch: {tiers: [x86-64-v3+tbm, x86-64-v3]}"


def test_a_build_that_imports_its_extension_keeps_a_tier_that_cannot_run_here(tmp_path):
    project = scripted(tmp_path, IMPORTS_ITSELF, {"m.c": module("m", "LEVEL + TRAP", TRAPS)})
    wheel = wheel_of(project, tmp_path / "out", "--strict", fleet=WITH_TBM)
    assert len(tier_files(wheel)) == 3


def test_a_tier_that_is_left_out_is_counted_and_fails_strict(tmp_path):
    script = f"cc g.c; mv a.out g$$; ./g$$; {COMPILE} m.c"
    project = scripted(tmp_path, script, {"g.c": TRAPS + "\nint main(void) { return TRAP; }"})
    fleet = WITH_TBM.replace("[{cpu", "[{cpu: bdver4, count: 7}, {cpu")
    command = ["wheel", fleet_file(tmp_path, fleet), project, "--no-isolation", "-o"]
    done = archflags(*command, tmp_path / "out")
    assert "x86-64-v3+tbm: left out" in done.stderr
    assert "7 of 9 machines lose their tier" in done.stderr.splitlines()[-1]
    assert tier_files(done.stdout.strip()) == ["x86_64.m.so.tier", "x86_64_v3.m.so.tier"]
    done = archflags(*command, tmp_path / "strict", "--strict", check=False)
    assert done.returncode == 1 and "7 of 9 machines" in done.stderr
    assert not (tmp_path / "strict").exists()


@pytest.mark.parametrize(
    ("call", "is_refused"), [("absent()", True), ("cbrt(x) + getpid()", False)]
)
def test_a_tier_that_cannot_run_here_must_find_its_symbols(tmp_path, call, is_refused):
    before = f"""int absent(void); double x;
    #ifdef __AVX512F__
    #define VALUE {call} + PyGC_Collect()
    #else
    #define VALUE 1
    #endif"""
    project = scripted(tmp_path, f"{COMPILE} m.c", {"m.c": module("m", "VALUE", before)})
    fleet = fleet_file(tmp_path, "hosts: [skylake-avx512, core2]")
    done = archflags("wheel", fleet, project, "--no-isolation", cwd=tmp_path, check=False)
    assert done.returncode == 2 * is_refused, done.stderr
    assert ("the x86-64-v4 build of m.so needs absent," in done.stderr) == is_refused


def test_a_ctypes_library_gets_its_tiers_unless_its_types_differ(tmp_path):
    files = {
        "root/pkg/__init__.py": "import ctypes; load = lambda n: ctypes.CDLL(f'{__path__[0]}/{n}')",
        "same.c": LEVEL + "int level(void) { return LEVEL; }",
        "wide.c": LEVEL
        + "struct row { char a[LEVEL]; }; int level(struct row r) { return LEVEL; }",
    }
    script = "for n in same wide; do cc -shared -fPIC $n.c -o root/pkg/$n.so; done"
    site = Site(wheel_of(scripted(tmp_path, script, files), tmp_path / "out"))
    code = "import pkg; print(pkg.load('same.so').level(), pkg.load('wide.so').level(0))"
    assert site.output(code) == f"{HERE} 1"
    assert site.output(code, "core2duo") == "1 1"


def test_pyinstaller_bundles_the_tiers_with_no_options(example_wheel, tmp_path):
    site = Site(shutil.copy(example_wheel, tmp_path / example_wheel.name))
    write(tmp_path, {"app.py": SEARCH})
    run("pyinstaller", "app.py", cwd=tmp_path, env={"PYTHONPATH": site.folder})
    shutil.rmtree(site.folder)
    assert run(tmp_path / "dist/app/app").stdout.startswith("AVX")
    assert run(tmp_path / "dist/app/app", env={"ARCHFLAGS_TIER": "x86-64"}).stdout == "SSE 1\n"


def test_a_projects_own_pyinstaller_hooks_stay_in_force(tmp_path):
    files = {
        "root/own.py": "def folders(): return ['own hooks']",
        "root/demo-1.dist-info/entry_points.txt": "[pyinstaller40]\nhook-dirs = own:folders\n"
        "[console_scripts]\nRun-It = own:folders\n",
    }
    site = Site(wheel_of(scripted(tmp_path, f"{COMPILE} m.c", files), tmp_path / "out"))
    code = """from importlib.metadata import entry_points
(hook,) = entry_points(group="pyinstaller40", name="hook-dirs")
print(*hook.load()(), *entry_points(group="console_scripts").names, sep="\\n")"""
    ours = str(site.folder / "_archflags_demo")
    assert site.output(code).splitlines() == [ours, "own hooks", "Run-It"]


def test_a_release_is_fetched_and_built_for_the_python_that_is_named(tmp_path):
    project = scripted(tmp_path, f"{COMPILE} m.c; echo $PYTHON > root/python.txt")
    backend = BACKEND.replace(
        "check=True", "check=True, env=dict(os.environ, PYTHON=sys.executable)"
    )
    write(project, {"backend.py": "import os, sys\n" + backend})
    (tmp_path / "index").mkdir()
    shutil.make_archive(tmp_path / "index/demo-1", "gztar", tmp_path, "project")
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "other")
    python = tmp_path / "other/bin/python"
    index = {"PIP_NO_INDEX": 1, "PIP_FIND_LINKS": tmp_path / "index"}
    site = Site(wheel_of("demo==1", tmp_path / "out", "--python", python, env=index))
    assert (site.folder / "python.txt").read_text() == f"{python}\n"
    assert site.output("import m; print(m.value())") == str(HERE)


def test_folders_whose_names_are_not_text(tmp_path):
    project = scripted(tmp_path, f"{COMPILE} m.c").rename(tmp_path / "caf\udce9")
    wheel_of(project, tmp_path / "r\udce9sultat")
    (wheel,) = (tmp_path / "r\udce9sultat").iterdir()
    assert len(tier_files(wheel)) == 2


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "no such file or folder"),
        ({"README": ""}, "not a Python project"),
        ({"pyproject.toml": "[build-system"}, "Failed to parse pyproject.toml"),
        ({"pyproject.toml": TABLE}, "Backend 'backend' is not available"),
        ({"pyproject.toml": TABLE.replace("[]", "['pytest<1']")}, "the build needs pytest<1"),
        ({"pyproject.toml": TABLE.replace("[]", "['two words']")}, "two words"),
    ],
)
def test_bad_projects_get_a_message(tmp_path, files, cause):
    assert cause in refusal(tmp_path, write(tmp_path / "project", files))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_ends_the_builds_and_leaves_nothing(tmp_path, number):
    command = "wheel", fleet_file(tmp_path, FLEET), "-j1", "--no-isolation"
    interrupt(tmp_path, number, lambda script: [*command, scripted(tmp_path, script)], tmp_path)
    assert not (tmp_path / "dist").exists()


def test_every_tier_gives_the_same_answer(tmp_path):
    source = module("m", "a * b + c != 0", "volatile double a = 0.1, b = 10, c = -1;")
    site = Site(
        wheel_of(scripted(tmp_path, f"{COMPILE} -O2 m.c", {"m.c": source}), tmp_path / "out")
    )
    assert site.output("import m; print(m.value())", "Dhyana") == "0"


def test_rust_gets_the_tier(tmp_path):
    need("rustc", "cargo")
    files = {
        "Cargo.toml": "[package]\nname = 'k'\nversion = '1.0.0'\n[lib]\ncrate-type = ['staticlib']",
        ".cargo/config.toml": "[build]\nrustflags = ['--cfg=configured', '-Ctarget-cpu=native']",
        "src/lib.rs": """#[cfg(configured)] #[no_mangle]
        pub extern "C" fn level() -> i32 { if cfg!(target_feature = "avx2") { 3 } else { 1 } }""",
        "m.c": module("m", "level()", "int level(void);"),
    }
    script = f"cargo build --offline; {COMPILE} -s m.c target/debug/libk.a"
    shared = {"CARGO_TARGET_DIR": tmp_path / "target"}
    site = Site(wheel_of(scripted(tmp_path, script, files), tmp_path / "out", env=shared))
    assert site.output("import m; print(m.value())") == str(HERE)
    assert site.output("import m; print(m.value())", "core2duo") == "1"


def test_a_version_that_differs_between_tiers_is_refused(tmp_path):
    setup = """import os, setuptools
setuptools.setup(name="demo", version=os.environ["GOAMD64"], py_modules=[])"""
    project = write(tmp_path / "project", {"setup.py": setup})
    fleet = fleet_file(tmp_path, FLEET)
    done = archflags("wheel", fleet, project, "--no-isolation", "-o", tmp_path, check=False)
    assert "differ in name: demo-1-py3-none-any.whl, demo-3-" in done.stderr
