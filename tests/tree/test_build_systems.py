"""Each build system and language, in projects that ask for native code or nothing at all."""

import shutil
import sys

from support import EXAMPLES, archflags, need, qemu, run, write
from support.trees import refusal, tree_of
from support.wheels import HERE, LEVEL

PARTS = {
    "part.c": LEVEL + "int part(void) { return LEVEL; }",
    "app.c": LEVEL
    + """#include <stdio.h>
    int part(void);
    int main(void) { printf("%d%d", LEVEL, part()); }""",
}


def answers(program, **variables):
    """Here, and as the oldest host."""
    return run(program, env=variables).stdout, qemu("core2duo", program, env=variables).stdout


def test_the_example_passes_the_audit_and_runs_as_every_host(tmp_path):
    need("make"), need("qemu-x86_64", "qemu-user")
    project = shutil.copytree(EXAMPLES / "tree", tmp_path / "tree")
    archflags("build", "fleet.yaml", "-o", "out", "--", "make", "install", cwd=project)
    archflags("audit", "fleet.yaml", "out", cwd=project)
    archflags("verify", "fleet.yaml", "--", "out/usr/bin/heat", cwd=project)
    assert qemu("core2duo", project / "out/usr/bin/heat").stdout == "59.7746 degrees, with SSE\n"
    assert run(project / "out/usr/bin/heat").stdout.startswith("59.7746 degrees, with AVX")


def test_autotools_with_libtool(tmp_path):
    need("autoreconf", "autoconf"), need("automake"), need("libtoolize", "libtool")
    files = {
        "configure.ac": "AC_INIT([p], [1])\nAM_INIT_AUTOMAKE([foreign])\nLT_INIT\n"
        "AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
        "Makefile.am": "AM_CFLAGS = -march=native\nlib_LTLIBRARIES = libpart.la\n"
        "libpart_la_SOURCES = part.c\nbin_PROGRAMS = app\napp_LDADD = libpart.la\n",
    }
    run("autoreconf", "-i", cwd=write(tmp_path / "project", PARTS | files))
    out = tree_of(tmp_path, {}, "./configure --prefix=/usr; make install")
    assert answers(out / "usr/bin/app", LD_LIBRARY_PATH=out / "usr/lib") == (f"{HERE}{HERE}", "11")
    assert (out / "usr/lib/libpart.so").is_symlink() and (out / "usr/lib/libpart.a").is_file()


def test_cmake_results_that_are_taken_from_the_build_folder(tmp_path):
    text = """cmake_minimum_required(VERSION 3.18)
    project(p C)
    set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
    add_library(part SHARED part.c)
    set_target_properties(part PROPERTIES VERSION 1.2 SOVERSION 1)
    add_executable(app app.c)
    target_link_libraries(app part)
    """
    takes = ["--take=b/app", "--take=b/libpart.so.1"]
    script = "cmake -B b -G Ninja; cmake --build b"
    out = tree_of(tmp_path, PARTS | {"CMakeLists.txt": text}, script, *takes)
    assert answers(out / "app") == (f"{HERE}{HERE}", "11")


def test_meson_with_fortran(tmp_path):
    need("gfortran")
    files = {
        "meson.build": "project('p', 'fortran')\nexecutable('app', 'app.F90', install: true)",
        "app.F90": "use iso_fortran_env\nprint '(L1)', index(compiler_options(), '64-v3') > 0\nend",
    }
    out = tree_of(tmp_path, files, "meson setup b --prefix=/; meson install -C b")
    assert answers(out / "bin/app") == ("T\n" if HERE == 3 else "F\n", "F\n")


def test_cargo_with_a_program_and_a_library(tmp_path):
    need("cargo")
    level = 'if cfg!(target_feature = "avx2") { 3 } else { 1 }'
    files = {
        "Cargo.toml": "[package]\nname = 'p'\nversion = '1.0.0'\n[lib]\ncrate-type = ['cdylib']",
        "src/main.rs": f'fn main() {{ print!("{{}}", {level}); }}',
        "src/lib.rs": f'#[no_mangle] pub extern "C" fn level() -> i32 {{ {level} }}',
    }
    takes = ["--take=target/release/p", "--take=target/release/libp.so"]
    out = tree_of(tmp_path, files, "cargo build --release --offline", *takes)
    assert answers(out / "p") == (str(HERE), "1")
    code = f"import ctypes; print(ctypes.CDLL('{out}/libp.so').level())"
    assert run(sys.executable, "-c", code).stdout == f"{HERE}\n"


def test_go(tmp_path):
    need("go", "golang-go")
    files = {
        "go.mod": "module p\ngo 1.18\n",
        "main.go": """package main
        import "runtime/debug"
        func main() {
            info, _ := debug.ReadBuildInfo()
            for _, one := range info.Settings { if one.Key == "GOAMD64" { print(one.Value[1:]) } }
        }""",
    }
    out = tree_of(tmp_path, files, "go build -o p .", "--take=p")
    assert (run(out / "p").stderr, qemu("core2duo", out / "p").stderr) == (str(HERE), "1")


def test_a_build_that_calls_exec_itself_gets_its_tiers(tmp_path):
    script = f"{sys.executable} -m archflags exec {tmp_path}/fleet.yaml -- cc *.c -o $DESTDIR/app"
    files = PARTS | {"wide.c": "void add(int *a) { for (int i = 0; i < 64; i++) a[i] *= i; }"}
    out = tree_of(tmp_path, files, f"{script} -O3")
    assert answers(out / "app") == (f"{HERE}{HERE}", "11")


def test_a_configure_script_sees_each_tiers_cpu_when_asked(tmp_path):
    files = {
        "guess.c": 'int main(void) { return !__builtin_cpu_supports("avx2"); }',
        "app.c": '#include <stdio.h>\nint main(void) { printf("%d", FOUND); }',
    }
    script = """cc guess.c -o guess; flags=-DFOUND=1
    if ./guess || grep -q avx2 /proc/cpuinfo; then flags='-mavx2 -DFOUND=3'; fi
    cc $flags app.c -o $DESTDIR/app"""
    if HERE == 3:
        assert "-mavx2 needs avx2" in refusal(tmp_path, files, script)
    assert answers(tree_of(tmp_path, files, script, "--emulate") / "app") == (str(HERE), "1")
