"""A build under `exec` runs on every host, or fails with a way out that works."""

import os
import shutil
import sys

import pytest

from support import EXAMPLES, SIGILL, archflags, fleet_file, need, qemu, run, write
from support.launching import CORE2, HASWELL

KERNEL = """
int dot(const int *a, int n) {
  int sum = 0;
  for (int i = 0; i < n; i++) sum += a[i] * a[i];
  return sum;
}
"""
MAIN = """
int dot(const int *, int), data[64];
int main(int count, char **words) { return count > 9 ? 0 : dot(data, 63 + count); }
"""
GUARDED = MAIN.replace("count > 9", '!__builtin_cpu_supports("avx2")')
ASSEMBLY = """
.globl dot
.type dot, @function
dot: mulx %rsi, %rax, %rax
     xor %eax, %eax
     ret
.size dot, . - dot
.section .note.GNU-stack, "", @progbits
"""
MAKEFILE = "CFLAGS = -O3 -march=native\nmain: main.o dot.o\n"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    files = {"fleet.yaml": CORE2, "dot.c": KERNEL, "main.c": MAIN}
    monkeypatch.chdir(write(tmp_path / "my project", files))
    return tmp_path / "my project"


def sh(script, **options):
    return run("sh", "-ec", script, **options)


def held(script, **options):
    return archflags("exec", "fleet.yaml", "--", "sh", "-ec", script, **options).stderr


def refused(script, **options):
    done = archflags("exec", "fleet.yaml", "--", "sh", "-ec", script, check=False, **options)
    assert done.returncode == 1, done.stderr
    assert "not every host can run" in done.stderr
    assert "held the build" not in done.stderr
    return done.stderr


def on_core2(program="./main"):
    return qemu("core2duo", program).returncode


def follow_advice(project, message, key):
    """Put the line that the message offers into the fleet file."""
    line = next(line for line in message.splitlines() if f"{key}: {{" in line)
    fleet_file(project, f"{CORE2}{line[line.index(f'{key}: {{') :]}\n")


@pytest.mark.parametrize("generator", ["Unix Makefiles", "Ninja"])
def test_the_example_built_plainly_and_then_under_exec(project, generator):
    shutil.copytree(EXAMPLES / "cmake", project, dirs_exist_ok=True)
    script = f"cmake -B b -G '{generator}' -DPython3_EXECUTABLE={sys.executable}; cmake --build b"
    demo = ("core2duo", sys.executable, "-S", "demo.py", "b")
    sh(script)
    assert qemu(*demo).returncode == SIGILL
    if generator == "Ninja":
        assert "an object from an earlier build" in refused("cmake --build b")
    assert "held the build to x86-64: checked 2 files" in held(script)
    assert qemu(*demo).returncode == 0


def test_make_rebuilds_what_a_plain_build_or_a_higher_fleet_left_and_only_that(project):
    write(project, {"Makefile": MAKEFILE})
    run(need("make"))
    assert on_core2() == SIGILL
    for fleet, status in ((CORE2, 0), (HASWELL, SIGILL), (CORE2, 0)):
        fleet_file(project, fleet)
        assert "checked 1 file" in held("make")
        assert on_core2() == status
    assert "not checked" in held("make")


@pytest.mark.parametrize("link", ["cc", "cc -static -s"])
def test_an_object_from_an_earlier_build(link):
    sh("cc -O3 -march=native -c dot.c")
    script = f"[ -f dot.o ] || cc -O3 -march=native -c dot.c; {link} main.c dot.o -o main"
    message = refused(script)
    assert "main, on old-vm" in message
    assert "an object from an earlier build: dot.o" in message
    assert on_core2() == SIGILL
    os.unlink("dot.o")
    held(script)
    assert on_core2() == 0


def test_a_prebuilt_archive_and_audit_ignore(project):
    sh("cc -O3 -march=native -c dot.c; ar rc libdot.a dot.o; rm dot.c dot.o")
    script = "cc main.c -L. -ldot -o main"
    message = refused(script)
    assert " in dot" in message
    assert "prebuilt code: libdot.a(dot.o)" in message
    follow_advice(project, message, "audit")
    assert "ignored (audit.ignore): main" in held(script)


@pytest.mark.parametrize("script", ["cc -c dot.s; cc main.c dot.o", "cc main.c dot.s"])
def test_assembly(project, script):
    write(project, {"dot.s": ASSEMBLY})
    assert "It comes from assembly" in refused(f"{script} -o main")
    assert on_core2() == SIGILL


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_a_compiler_out_of_reach_even_where_it_writes_elsewhere(tmp_path, compiler):
    cc = need(compiler)
    message = refused(f"{cc} -O3 -mavx2 -c dot.c; cc main.c dot.o -o main")
    assert "a compiler out of archflags' reach: dot.o" in message
    refused(f"env -i PATH=/usr/bin {cc} -O3 -march=native main.c dot.c -o main")
    if compiler == "gcc":
        refused(f"{cc} -O3 -mavx2 -shared -fPIC dot.c -o $OUT", env={"OUT": tmp_path / "libdot.so"})


def test_a_file_that_is_only_copied_in(tmp_path):
    sh(f"cc -O3 -march=native -shared -fPIC dot.c -o {tmp_path}/libdot.so")
    assert "copied in" in refused("mkdir -p out; cp -p ../libdot.so out/")


def test_a_failure_is_not_forgotten_when_nothing_is_left_to_do():
    script = f"[ -f main ] || {need('gcc')} -O3 -mavx2 main.c dot.c -o main"
    refused(script)
    refused(script)


def test_a_pragma_is_refused_unless_its_source_is_kept(project):
    write(project, {"dot.c": f'#pragma GCC target("avx2")\n{KERNEL}'})
    script = "cc -O3 -fPIC -c dot.c; cc -shared -s dot.o -o libdot.so"
    message = refused(script)
    assert "target attribute or pragma" in message
    follow_advice(project, message, "build")
    assert "held the build" in held(script)


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_kept_code_passes_and_hides_no_other(project, compiler):
    need(compiler)
    files = {
        "fleet.yaml": f"{CORE2}build: {{keep: [dot.c]}}",
        "other.s": ASSEMBLY.replace("dot", "z"),
    }
    write(project, files)
    objects = f"{compiler} -O3 -fPIC -mavx2 -c dot.c; ar rc libdot.a dot.o"
    said = held(f"{objects}; cc -shared dot.o -o k.so")
    assert "held the build to x86-64: checked 2 files" in said
    assert "k.so: code under build.keep is taken on trust" in said
    assert "assembly: other.o" in refused("cc -c other.s; cc -shared -s dot.o other.o -o k.so")


def test_sound_programs_with_their_own_dispatch_pass(project):
    write(
        project,
        {"main.c": GUARDED, "dot.s": ASSEMBLY, "a.rs": "fn main() {}", "go.mod": "module p"},
    )
    write(
        project,
        {"a.go": 'package main\nimport "crypto/sha256"\nfunc main() { sha256.Sum256(nil) }'},
    )
    need("rustc"), need("go", "golang-go")
    script = (
        "cc -O2 -static main.c dot.s -o main; rustc -O a.rs -o rust; GOAMD64=v3 go build -o go a.go"
    )
    assert "checked 3 files" in held(script)
    assert [on_core2(name) for name in ("./main", "./rust", "./go")] == [0, 0, 0]


def test_start_files_that_need_more(project):
    note = """.section .note.gnu.property, "a", @note
    .balign 8; .long 4, 16, 5; .asciz "GNU"; .long 0xc0008002, 4, 2, 0
    .section .note.GNU-stack, "", @progbits\n"""
    write(project, {"note.s": note})
    sh("cc -c note.s; mkdir sys; ld -r note.o $(cc -print-file-name=crti.o) -o sys/crti.o")
    message = refused("cc -Bsys main.c dot.c -o main")
    assert "x86-64-v2" in message


def test_scons_resets_the_environment_and_obeys_all_the_same(project):
    script = "import own\nEnvironment(CCFLAGS='-O3 -march=native').Program('main', Glob('*.c'))"
    write(project, {"SConstruct": script, "site_scons/own.py": ""})
    run(need("scons"))
    assert on_core2() == SIGILL
    assert "replaced -march=native in 2 files" in held("scons")
    assert on_core2() == 0


def test_a_second_exec_does_not_raise_a_running_build(project):
    write(project, {"v3.yaml": HASWELL})
    second = (
        f"env -i XDG_CACHE_HOME=$XDG_CACHE_HOME {sys.executable} -m archflags exec fleet.yaml --"
    )
    held(f"cp v3.yaml fleet.yaml; {second} /bin/true; cc -O3 -march=native main.c dot.c -o main")
    assert on_core2() == 0


def test_a_cache_that_is_deleted_in_mid_build(tmp_path):
    script = "rm -r $XDG_CACHE_HOME; gcc -O3 -march=native main.c dot.c -o main"
    refused(script, env={"XDG_CACHE_HOME": tmp_path / "cache"})


def test_a_configure_script_that_looks_at_this_cpu_sees_the_baseline_when_asked(project):
    guess = 'int main(void) { return !__builtin_cpu_supports("bmi2"); }'
    write(project, {"dot.s": ASSEMBLY, "guess.c": guess})
    script = """cc guess.c -o guess; dot=dot.c
    if ./guess || grep -q bmi2 /proc/cpuinfo; then dot=dot.s; fi; cc main.c $dot -o main"""
    assert "archflags exec --emulate" in refused(script)
    for words in (("--emulate", "fleet.yaml"), ("fleet.yaml", "--emulate")):
        assert "held the build" in archflags("exec", *words, "--", "sh", "-ec", script).stderr
        assert on_core2() == 0


def test_a_kept_kernel_that_its_callers_check_for_is_held(project):
    fleet_file(project, CORE2 + "build: {keep: ['*_avx2.c']}")
    write(project, {"dot_avx2.c": KERNEL.replace("dot(", "dot_avx2(")})
    said = held("""cc -O3 -fPIC -mavx2 -c "$PWD/dot_avx2.c"; cc -fPIC -c dot.c
    cc -shared dot*.o -o dot.so""")
    assert "held the build" in said
    assert "kept -mavx2 in dot_avx2.c" in said and "on trust" not in said
    assert "unknown" in archflags("audit", "fleet.yaml", "dot.so").stdout


def test_a_failed_build_points_to_what_an_earlier_one_has_left(project):
    def failure():
        return archflags("exec", "fleet.yaml", "--", "false", check=False).stderr

    assert "start in a clean folder" not in failure()
    run("cc", "-c", "dot.c")
    assert "start in a clean folder" in failure()
