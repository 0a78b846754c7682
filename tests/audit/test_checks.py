"""What counts as a check of the CPU, and which branches it makes guards. qemu is the witness."""

import sysconfig

import pytest

from archflags.audit.instructions import judge_elf
from archflags.binary.file import open_elf
from archflags.catalog.cpu import Identity
from support import SIGILL, need, qemu, run
from support.binaries import LOOP, V1, V2, V3, V4, build, host, outcome, verdicts

HEADERS = """#include <cpuid.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    int top(int *, int), v[99];
    unsigned a, b, c, d;
"""
#: Ways to come to `top`, none of which has to do with the CPU.
REACHES = {
    "variable": "static volatile int done; if (!done) done = top(v, 99);",
    "argument": "if (n == 1 && **words & 1 | 1) top(v, 99);",
    "field": "volatile int *o = calloc(9, 4); o[3] = n; if (o[3]) top(v, 99);",
    "table": "static int (*volatile t[])(int *, int) = {0, top}; t[n](v, 99);",
    "switch": """switch (n) { case 0: puts("a"); case 1: top(v, 99); break; case 2: srand(1);
        case 3: rand(); break; case 4: abort(); case 5: getchar(); }""",
}
#: Ways to read CPUID that guard nothing.
READS = {
    "cache size": "__cpuid(0x80000006, a, b, c, d); if (c >> 16 < 9) return 0;",
    "helper": "unsigned r[4]; ask(4, r); *(unsigned *volatile)malloc(4) = r[2];",
    "vendor": "__cpuid(0, a, b, c, d); if (!b) return 0;",
    "fence": '__asm__ volatile("cpuid" ::: "eax", "ebx", "ecx", "edx");',
    "only printed": '__cpuid_count(7, 0, a, b, c, d); printf("%x", b);',
    "guards other code": 'if (__builtin_cpu_supports("avx2")) puts("fast");',
}
ASK = """__attribute__((noinline, unused)) static void ask(unsigned leaf, unsigned *r)
    { __cpuid_count(leaf, 0, r[0], r[1], r[2], r[3]); }
"""
#: Ways for an answer to get to its branch.
GUARDS = {
    "out parameter": "unsigned r[4]; ask(7, r); if (r[1] & bit_AVX2) top(v, 99);",
    "level": """static volatile int level; if (__builtin_cpu_supports("sse3")) level = 1;
        if (__builtin_cpu_supports("avx2")) level = 2; if (level > 1) top(v, 99);""",
    "heap": """volatile int *o = calloc(9, 4); o[3] = __builtin_cpu_supports("avx2");
        if (o[3]) top(v, 99);""",
    "table": """static int (*volatile t[])(int *, int) = {(void *)strnlen, top};
        t[!!__builtin_cpu_supports("avx2")](v, 99);""",
    "rows": """static const int rows[][3] = {{1, 2, 1}, {7, 1, 32}}; volatile int found = 0;
        for (int i = 0; i <= n; i++) { unsigned r[4]; ask(rows[i][0], r);
            if (r[rows[i][1]] & rows[i][2]) found |= 1 << i; }
        if (found & 2) top(v, 99);""",
    "glibc": "if (CPU_FEATURE_ACTIVE(AVX2)) top(v, 99);",
}


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    return build(tmp_path_factory.mktemp("native") / "top.o", LOOP, "-march=haswell")


def program(folder, body, *flags, **options):
    source = f"{HEADERS}#include <sys/platform/x86.h>\n{ASK}"
    source += f"int main(int n, char **words) {{ {body} return 0; }}"
    return build(folder / "program", source, "-w", "-s", *flags, **options)


@pytest.mark.parametrize("read", READS)
@pytest.mark.parametrize("reach", ["variable", "field", "table"])
def test_a_cpuid_that_guards_nothing(tmp_path, native, read, reach):
    path = program(tmp_path, READS[read] + REACHES[reach], native)
    assert qemu("Nehalem", path).returncode == SIGILL
    assert verdicts(path, [host(V2), host(V3)]) == ["likely-fails", "ok"]


@pytest.mark.parametrize("reach", REACHES)
def test_a_native_object_in_a_static_program(tmp_path, native, reach):
    path = program(tmp_path, REACHES[reach], native, "-static")
    assert qemu("core2duo", path).returncode == SIGILL
    assert outcome(path, host(V1)).verdict in ("fails", "likely-fails")


@pytest.mark.parametrize("guard", GUARDS)
@pytest.mark.parametrize(
    ("compiler", "flags"), [("gcc", ["-O0"]), ("gcc", ["-static"]), ("clang-14", ["-O2"])]
)
def test_an_answer_is_followed_to_its_branch(tmp_path, native, guard, compiler, flags):
    path = program(tmp_path, GUARDS[guard], native, *flags, compiler=compiler)
    assert qemu("Nehalem", path).returncode == 0
    assert outcome(path, host(V2)).verdict == "ok"


@pytest.mark.parametrize(
    ("asked", "verdict"), [("bit_BMI2", "likely-fails"), ("bit_AVX2", "unknown")]
)
@pytest.mark.parametrize("compiler", ["gcc", "clang-14"])
def test_an_ordinary_flag_beside_an_answer_on_the_heap(tmp_path, native, asked, verdict, compiler):
    source = f"""{HEADERS} struct context {{ int mode, has; }};
        struct context *create(int mode) {{
            struct context *made = malloc(sizeof *made);
            unsigned a, b, c, d; __cpuid_count(7, 0, a, b, c, d);
            made->mode = mode, made->has = !!(b & {asked});
            return made;
        }}
        int work(struct context *c) {{ return c->FLAG ? top(v, 99) : 0; }}"""
    library = build(tmp_path / "libx.so", source, native, "-DFLAG=mode", compiler=compiler)
    main = "void *create(int); int work(void *); int main() { work(create(1)); }"
    assert qemu("Nehalem", build(tmp_path / "program", main, library)).returncode == SIGILL
    assert outcome(library, host(V2)).verdict == verdict
    if verdict == "unknown":
        build(library, source, native, "-DFLAG=has", compiler=compiler)
        assert outcome(library, host(V2)).verdict == "ok"


@pytest.mark.parametrize("level", [0, 2])
@pytest.mark.parametrize("has_native_code", [False, True])
def test_a_rust_program_that_checks_the_cpu(tmp_path, native, has_native_code, level):
    source = """extern "C" { fn top(v: *const i32, n: i32) -> i32; }
        #[target_feature(enable = "avx2")] #[inline(never)]
        unsafe fn wide(n: f64) -> f64 { n * 3.0 }
        fn main() {
            let n = std::env::args().count() as f64;
            println!("{}", if is_x86_feature_detected!("avx2") { unsafe { wide(n) } } else { n });
            if cfg!(native) && std::env::var("QUIET").is_err() {
                unsafe { top([1; 99].as_ptr(), 99) };
            }
        }"""
    flags = [f"-Copt-level={level}", f"-Clink-arg={native}", *["--cfg=native"] * has_native_code]
    run(need("rustc"), "-", *flags, "-o", tmp_path / "program", input=source)
    assert qemu("Nehalem", tmp_path / "program").returncode == SIGILL * has_native_code
    assert (
        outcome(tmp_path / "program", host(V2)).verdict == ["ok", "likely-fails"][has_native_code]
    )


def test_a_tail_call_through_the_global_offset_table(tmp_path, native):
    source = """int top(int *, int);
        int has(void) { return __builtin_cpu_supports("avx2"); }
        int PyInit_m(int *v) { return v ? top(v + 1, 99) : 0; }"""
    module = build(tmp_path / "m.so", source, native, "-fno-plt")
    assert outcome(module, host(V2)).verdict == "likely-fails"


def test_a_check_for_another_feature(tmp_path, native):
    body = "unsigned a, b, c, d; __cpuid(1, a, b, c, d); if (c & bit_SSE4_2) top(v, 99);"
    path = program(tmp_path, body, native)
    assert [qemu(cpu, path).returncode for cpu in ("core2duo", "Nehalem")] == [0, SIGILL]
    assert verdicts(path) == ["ok", "likely-fails", "ok", "ok"]
    assert outcome(path, host(V2)).findings[0].evidence.rule == "wrong-check"


def test_a_module_whose_only_cpuid_asks_for_a_cache_size(tmp_path):
    source = """#include <Python.h>
        #include <cpuid.h>
        long *slots; static int done;
        __attribute__((noinline)) static void fill(void)
        { slots = PyMem_Malloc(256); for (int i = 0; i < 32; i++) slots[i] = -1; done = 1; }
        static PyObject *size(PyObject *self, PyObject *_)
        { unsigned a, b, c, d; __cpuid(0x80000006, a, b, c, d); return PyLong_FromLong(c); }
        static PyMethodDef methods[] = {{"size", size, METH_NOARGS}, {0}};
        static PyModuleDef module = {PyModuleDef_HEAD_INIT, "m", 0, -1, methods};
        PyMODINIT_FUNC PyInit_m(void) { if (!done) fill(); return PyModule_Create(&module); }"""
    flags = [f"-march={V4}", "-mprefer-vector-width=512", "-I", sysconfig.get_path("include")]
    assert verdicts(build(tmp_path / "m.so", source, *flags))[2:] == ["likely-fails", "ok"]


def test_the_flags_of_proc_cpuinfo_are_a_check(tmp_path, native):
    source = f"""{HEADERS} int api(void) {{
            char line[9999]; FILE *file = fopen("/proc/cpuinfo", "r");
            while (fgets(line, sizeof line, file) && !strstr(line, "flags"));
            volatile int *has = malloc(4); *has = !!strstr(line, "avx2");
            return *has ? top(v, 99) : 0;
        }}"""
    assert outcome(build(tmp_path / "libx.so", source, native), host(V2)).verdict == "ok"


@pytest.mark.parametrize(
    ("source", "verdict"),
    [
        ("void log_cpu_info(); int f(int *v) { log_cpu_info(); return 0; }", "unknown"),
        ("int f(int *v) { return zen_sum(v, 99); }", "likely-fails"),
        (
            "int cpu_has_it(); int f(int *v) { return cpu_has_it() ? zen_sum(v, 99) : 0; }",
            "unknown",
        ),
        ("int SDL_HasAVX2(); int f(int *v) { return SDL_HasAVX2() ? zen_sum(v, 99) : 0; }", "ok"),
    ],
)
def test_a_name_alone_never_makes_a_file_ok(tmp_path, source, verdict):
    kernel = build(tmp_path / "k.o", LOOP, "-mavx2", "-Dtop=zen_sum")
    library = build(tmp_path / "libx.so", f"int zen_sum(int *, int); {source}", kernel)
    assert outcome(library, host(V2)).verdict == verdict


def test_a_library_of_cipher_instructions_leaves_the_check_to_its_callers(tmp_path):
    source = "#include <immintrin.h>\n__m128i f(__m128i x) { return _mm_aesenc_si128(x, x); }"
    assert outcome(build(tmp_path / "libx.so", source, "-maes"), host(V1)).verdict == "unknown"
    module = build(tmp_path / "m.so", source + "void *PyInit_m(void) { return f; }", "-maes")
    assert outcome(module, host(V1)).verdict == "likely-fails"


def test_gccs_transactional_memory_runs_anywhere():
    path = run(need("gcc"), "-print-file-name=libitm.so.1").stdout.strip()
    assert outcome(path, host(V1)).verdict == "ok"


def test_a_plug_in_that_its_loader_asks_first(tmp_path, native):
    source = 'int ggml_backend_score(void) { return __builtin_cpu_supports("avx2"); }'
    assert outcome(build(tmp_path / "libx.so", source, native), host(V2)).verdict == "unknown"


@pytest.mark.parametrize("strip", [[], ["-s"]])
@pytest.mark.parametrize("mask", [0, 0x17EE])
def test_a_program_that_refuses_all_but_intel(tmp_path, mask, strip):
    """The shape of what `icx -xSSE4.2` links in. Without `-x`, the mask is empty."""
    source = f"""{HEADERS}
        __attribute__((noipa)) void __intel_new_feature_proc_init(int mode, long mask) {{
            __cpuid(0, a, b, c, d);
            if (mask && b != signature_INTEL_ebx)
                exit(puts("verify that the processor support Intel(R) SSE3"));
        }}
        int main() {{ __intel_new_feature_proc_init(3, {mask}); }}"""
    path = build(tmp_path / "program", source, *strip)
    assert bool(qemu("EPYC", path).returncode) == bool(mask)
    judgement = judge_elf(open_elf(path), [host(V1).features, host(V3).features])
    assert bool(judgement.findings) == bool(mask) and host(V3).features not in judgement.findings
    vendors = ("GenuineIntel", "HygonGenuine", None)
    found = [judgement.on(host(V3)._replace(identity=Identity(name))) for name in vendors]
    expected = [None, "fails", "likely-fails"] if mask else [None] * 3
    assert [finding and finding.verdict for finding in found] == expected


@pytest.mark.parametrize(("twin", "verdict"), [("top_sse2", "unknown"), ("tail", "likely-fails")])
def test_a_module_with_a_kernel_for_each_cpu_and_no_check(tmp_path, twin, verdict):
    wide = build(tmp_path / "wide.o", LOOP, "-mavx2", "-Dtop=top_avx2")
    source = f"{LOOP} int top_avx2(); void *PyInit_m(int i) {{ return i ? top_avx2 : top; }}"
    module = build(tmp_path / "m.so", source, wide, "-w", f"-Dtop={twin}")
    assert outcome(module, host(V2)).verdict == verdict


def test_a_kernel_that_needs_more_than_its_name_says(tmp_path):
    kernel = build(tmp_path / "k.o", LOOP, "-mavx2", "-Dtop=top_sse4")
    source = f"""{LOOP} int top_sse4(int *, int);
        void *kernels[] = {{top, top_sse4}};
        void *pick(void) {{ return kernels[!!__builtin_cpu_supports("sse4.1")]; }}"""
    assert verdicts(build(tmp_path / "libx.so", source, kernel)) == ["ok", "unknown", "ok", "ok"]
