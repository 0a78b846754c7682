"""Guarded and unguarded code, with qemu as the witness."""

import sysconfig

import pytest

from archflags.audit.instructions import judge_elf
from archflags.binary.file import open_elf
from support import ROOT, SIGILL, need, qemu, run
from support.binaries import LOOP, V1, V2, V3, V4, audited, build, host, outcome, verdicts

SOURCES = ROOT / "benchmarks/audit/sources"
CHECKED = """
__attribute__((target("avx2"))) static int wide(int *v, int n)
{ int t = 0; while (n--) t += v[n]; return t; }
int sum(int *v, int n) {
    if (__builtin_cpu_supports("avx2")) return wide(v, n);
    int t = 0; while (n--) t += v[n]; return t;
}
"""
EARLY = "double x; __attribute__((constructor)) static void early(void) { x = x * 3 + 1; }\n"


def flagged(path):
    return [verdict in ("fails", "likely-fails") for verdict in verdicts(path)]


@pytest.mark.parametrize("compiler", ["gcc", "clang-14"])
@pytest.mark.parametrize("level", [V1, V2, V3, V4])
@pytest.mark.parametrize("style", ["plain", "clones", "branches", "pointers", "context"])
def test_only_hosts_below_the_build_fail(tmp_path, style, level, compiler):
    source = f'#include "{SOURCES / style}.c"'
    library = build(tmp_path / "libx.so", source, f"-march={level}", "-s", compiler=compiler)
    assert flagged(library) == [own < level for own in (V1, V2, V3, V4)]
    if compiler == "gcc" and level in (V1, V2):
        program = build(tmp_path / "program", (SOURCES / "main.c").read_text(), library)
        assert qemu("core2duo", program).returncode == (0 if level == V1 else SIGILL)


@pytest.mark.parametrize("level", [V1, V3])
@pytest.mark.parametrize(
    "flags",
    [
        ["-static"],
        ["-no-pie", "-fno-pic"],
        ["-O0"],
        ["-fuse-ld=gold", "-fno-plt"],
        ["-fcf-protection"],
    ],
    ids=" ".join,
)
def test_programs(tmp_path, flags, level):
    main = "int v[99]; int main(int n, char **_) { return sum(v, n + 90) + (int)(n * 0.5); }"
    program = build(tmp_path / "program", CHECKED + main, f"-march={level}", "-s", *flags)
    assert flagged(program) == [own < level for own in (V1, V2, V3, V4)]
    assert qemu("Nehalem", program).returncode == (0 if level == V1 else SIGILL)


@pytest.mark.parametrize("optimisation", ["-O0", "-O1"])
@pytest.mark.parametrize("ending", ["return t == 1;", "exit(0);"])
def test_a_guard_within_a_loop(tmp_path, optimisation, ending):
    source = f"""#include <stdlib.h>
        __attribute__((target("avx2"), noinline)) static int wide(int n) {{ return n * 0.5; }}
        int main(int n, char **_) {{
            int t = 0;
            for (long i = 0; i < n; i++) t += __builtin_cpu_supports("avx2") ? wide(i) : i;
            {ending}
        }}"""
    assert verdicts(build(tmp_path / "program", source, optimisation)) == ["ok"] * 4


def test_native_code_beside_guarded_code(tmp_path):
    native = build(tmp_path / "native.o", LOOP, f"-march={V3}")
    library = build(tmp_path / "libx.so", CHECKED, native)
    assert verdicts(library) == ["likely-fails", "likely-fails", "ok", "ok"]
    evidence = outcome(library, host(V2)).findings[0].evidence
    assert evidence.function == "top" and "-march=x86-64-v3" in evidence.flag
    listing = run("objdump", "-d", f"--start-address={evidence.address}", library).stdout
    assert (
        evidence.instruction.split()[0] in listing.split(f"{evidence.address:x}:")[1].split("\n")[0]
    )


@pytest.mark.parametrize("level", [V1, V2])
def test_the_methods_of_a_python_module(tmp_path, level):
    source = f"""#include <Python.h>
        {CHECKED} static {LOOP} int v[99];
        static PyObject *method(PyObject *self, PyObject *n) {{
            return PyLong_FromLong(top(v, PyLong_AsLong(n)));
        }}
        static PyMethodDef methods[] = {{{{"top", method, METH_O}}, {{0}}}};
        static PyModuleDef module = {{PyModuleDef_HEAD_INIT, "m", 0, -1, methods}};
        PyMODINIT_FUNC PyInit_m(void) {{ return PyModule_Create(&module); }}"""
    flags = [f"-march={level}", "-s", "-I", sysconfig.get_path("include")]
    assert flagged(build(tmp_path / "m.so", source, *flags)) == [level == V2, False, False, False]


@pytest.mark.parametrize("level", [V1, V3])
def test_a_static_cxx_program(tmp_path, level):
    source = """#include <iostream>
        #include <cstring>
        char text[99];
        __attribute__((noinline)) void work(char *word) {
            std::cout << strlen(word) * 1.5 << strcpy(text, word);
        }
        int main(int n, char **words) { if (n > 1) work(words[1]); }"""
    flags = [f"-march={level}", "-static", "-s"]
    program = build(tmp_path / "program", source, *flags, compiler="g++", language="c++")
    assert flagged(program) == [own < level for own in (V1, V2, V3, V4)]


def test_a_check_in_one_member_guards_a_kernel_in_another(tmp_path):
    kernel = build(tmp_path / "kernel.o", LOOP, "-mavx2", "-ffunction-sections")
    source = """int top(int *, int);
        int api(int *v) { return __builtin_cpu_supports("avx2") ? top(v, 99) : 0; }"""
    run("ar", "rcs", tmp_path / "both.a", kernel, build(tmp_path / "check.o", source))
    run("ar", "rcs", tmp_path / "alone.a", kernel)
    assert verdicts(tmp_path / "both.a") == ["ok"] * 4
    assert "in top in kernel.o" in outcome(tmp_path / "alone.a", host(V2)).findings[0].cause
    assert flagged(kernel) == [True, True, False, False]


def test_fails_is_for_what_every_start_runs(tmp_path):
    assert verdicts(build(tmp_path / "liba.so", EARLY, "-mavx")) == ["fails", "fails", "ok", "ok"]
    assert verdicts(build(tmp_path / "libb.so", LOOP, "-mavx2"))[0] == "likely-fails"


@pytest.mark.parametrize(
    "body",
    [
        'if (n > 1) __asm__("vzeroupper");',
        'if (!__builtin_cpu_supports("avx")) exit(0); __asm__("vzeroupper");',
        'leave_if_old(); __asm__("vzeroupper");',
        '__asm__("lzcnt %%eax, %%eax" ::: "eax");',
    ],
)
def test_a_program_that_runs_is_never_said_to_fail(tmp_path, body):
    source = f"""#include <stdlib.h>
        __attribute__((noinline)) void leave_if_old(void)
        {{ if (!__builtin_cpu_supports("avx")) exit(0); }}
        int main(int n, char **_) {{ {body} return 0; }}"""
    program = build(tmp_path / "program", source)
    assert qemu("Nehalem", program).returncode == 0
    assert outcome(program, host(V2)).verdict != "fails"


def test_a_feature_that_the_host_may_have_is_not_certain(tmp_path):
    uncertain = host(V2)._replace(usual=host(V3).features)
    assert outcome(build(tmp_path / "libx.so", EARLY, "-mavx"), uncertain).verdict == "likely-fails"


def assembled(tmp_path, body):
    source = f".text\n.globl f\n.type f,@function\nf:\n{body}\n.section .note.GNU-stack\n"
    return build(tmp_path / "libx.so", source, "-s", language="assembler")


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ("endbr64; tzcnt %edi,%eax; rdsspq %rax; prefetchw (%rdi); ret", "ok"),
        ("vzeroupper; ret", "likely-fails"),
        ("lzcnt %edi,%eax; ret", "likely-fails"),
        (".byte 0xd5,0x10,0x01,0xc0; ret; .size f,.-f", "unknown"),
        ("ret; .size f,.-f; .rept 9; vzeroupper; .endr", "unknown"),
    ],
    ids=["harmless", "no unwind data", "lzcnt", "APX", "perhaps data"],
)
def test_assembly(tmp_path, body, verdict):
    assert outcome(assembled(tmp_path, body), host(V1)).verdict == verdict


def test_twins_for_the_caller_to_choose_from_are_unknown(tmp_path):
    wide = build(tmp_path / "wide.o", LOOP, "-mavx2", "-Dtop=top_avx2")
    assert outcome(build(tmp_path / "libx.so", LOOP, wide), host(V2)).verdict == "unknown"


@pytest.mark.parametrize("compiler", ["gcc", "clang-14"])
def test_link_time_objects_are_unknown(tmp_path, compiler):
    assert set(verdicts(build(tmp_path / "x.o", LOOP, "-flto", compiler=compiler))) == {"unknown"}


def test_a_library_without_section_headers(tmp_path):
    data = build(tmp_path / "libx.so", LOOP, "-mavx2").read_bytes()
    (tmp_path / "libx.so").write_bytes(data[:40] + bytes(8) + data[48:])
    assert flagged(tmp_path / "libx.so") == [True, True, False, False]


def test_go_records_its_level(tmp_path):
    source = """__attribute__((section(".go.buildinfo"))) char info[] = "build\\tGOAMD64=v3";
        int main() {}"""
    assert verdicts(build(tmp_path / "program", source)) == ["fails", "fails", "ok", "ok"]


def test_the_libraries_of_this_system_are_guarded():
    names = ["libc.so.6", "libm.so.6", "libstdc++.so.6", "libc.a"]
    paths = [run(need("g++"), f"-print-file-name={name}").stdout.strip() for name in names]
    assert [result.verdict for result in audited(*paths).results] == ["ok"] * 4


def test_trusted_code_is_fine_and_what_it_calls_is_not(tmp_path):
    source = """__attribute__((noinline)) static double inner(double x) { return x * 3; }
        double outer(double x) { return inner(x) + 1; }"""
    elf = open_elf(build(tmp_path / "libx.so", source, "-mavx", compiler="g++", language="c++"))
    trusted, named = [], set()
    while finding := judge_elf(elf, [host(V1).features], trusted).on(host(V1)):
        evidence = finding.evidence
        assert evidence.rule == "unchecked" and evidence.start <= evidence.address < evidence.end
        assert (evidence.start, evidence.end) not in trusted and evidence.function in finding.cause
        trusted.append((evidence.start, evidence.end))
        named.add((evidence.symbol, evidence.function))
    assert named == {("_ZL5innerd", "inner(double)"), ("_Z5outerd", "outer(double)")}
