"""Kernels that need more than the check before them asks for. qemu is the witness."""

import random
import re

import pytest
from iced_x86 import Decoder, Register

from archflags.audit.code.cpuid import CPU_MODEL_BITS
from archflags.audit.code.execution import UNKNOWN, State, step_for
from support import SIGILL, need, qemu, run
from support.binaries import LOOP, V1, V2, V3, V4, build, host, outcome, verdicts

PRELUDE = """#include <cpuid.h>
    #include <stdlib.h>
    typedef int kernel(int *, int);
    kernel top;
    int v[99];
    #define APART __attribute__((noinline)) static
    APART int slow(int *v, int n) { return v[n - 1]; }
    APART void ask(unsigned leaf, unsigned *r) { __cpuid_count(leaf, 0, r[0], r[1], r[2], r[3]); }
    #define HAS __builtin_cpu_supports("avx2")
"""
#: Each defines `work`, which comes to `top` on a CPU with AVX2.
STYLES = {
    "branch": "int work(int n) { return HAS ? top(v, n) : slow(v, n); }",
    "chain": """int work(int n) { if (__builtin_cpu_supports("avx512bw")) return top(v, n - 1);
        return n > 9 && HAS ? top(v, n) : slow(v, n); }""",
    "level": """static int level = -1;
        APART int detect(void) { unsigned r[4], low, high; ask(1, r);
            if (getenv("PLAIN") || !(r[2] & bit_OSXSAVE)) return 0;
            __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
            ask(7, r);
            return (low & 6) != 6 ? 0 : r[1] & bit_AVX512F ? 3 : r[1] & bit_AVX2 ? 2 : 1; }
        int work(int n) { if (level < 0) level = detect(); return level > 1 ? top(v, n) : 0; }""",
    "pointer": """static kernel *chosen = slow;
        __attribute__((constructor)) static void choose(void) { if (HAS) chosen = top; }
        int work(int n) { return chosen(v, n); }""",
    "record": """struct context { int calls; kernel *run; };
        APART void prepare(struct context *c) { c->run = top; if (!HAS) c->run = slow; }
        struct context *c;
        int work(int n) { prepare(c = malloc(sizeof *c)); return c->run(v, n); }""",
    "ifunc": """kernel *choose(void) { __builtin_cpu_init(); return HAS ? top : slow; }
        kernel chosen __attribute__((ifunc("choose")));
        int work(int n) { return chosen(v, n); }""",
    "argument": """APART int run(int has, int n) { return has ? top(v, n) : slow(v, n); }
        int work(int n) { return run(HAS, n) + 1; }""",
}
MAIN = "int main(int n, char **_) { work(n + 90); }"


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernels")
    return {level: build(folder / f"{level}.o", LOOP, f"-march={level}") for level in (V3, V4)}


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(
    ("compiler", "flag"), [("gcc", "-O0"), ("gcc", "-O2"), ("clang-14", "-O2")]
)
def test_a_kernel_for_avx512_behind_a_check_for_avx2(tmp_path, kernels, style, compiler, flag):
    own = build(tmp_path / "own.o", PRELUDE + STYLES[style] + MAIN, flag, compiler=compiler)
    for level in (V3, V4):
        run(need("gcc"), "-s", own, kernels[level], "-o", tmp_path / level)
    assert qemu("Haswell", tmp_path / V4).returncode == SIGILL
    assert verdicts(tmp_path / V4) == ["ok", "ok", "likely-fails", "ok"]
    assert verdicts(tmp_path / V3) == ["ok"] * 4


@pytest.mark.parametrize("name", ["libx.so", "libx.a", "static"])
def test_each_form_of_file(tmp_path, kernels, name):
    source, path = PRELUDE + STYLES["branch"], tmp_path / name
    if name == "libx.a":
        run("ar", "rcs", path, build(tmp_path / "own.o", source), kernels[V4])
    else:
        build(path, source + MAIN, kernels[V4], *["-static"] * (name == "static"))
    assert verdicts(path, [host(V2), host(V4)]) == ["ok", "ok"]
    assert outcome(path, host(V3)).findings[0].evidence.rule == "passed-check"


def test_a_large_file_whose_answers_also_reach_the_heap(tmp_path, kernels):
    source = r"""void keep(int **to) { (*to)[2] = HAS; }
        __asm__(".text; .rept 600; .cfi_startproc; .fill 2000,1,0x90; ret; .cfi_endproc; .endr");"""
    library = build(tmp_path / "libx.so", PRELUDE + STYLES["branch"] + source, kernels[V4])
    assert verdicts(library) == ["ok", "ok", "likely-fails", "ok"]


def test_a_dispatcher_in_assembly_that_forgets_pclmul(tmp_path):
    """The first call of `crc` sets the pointer that it jumps through, as in ISA-L."""
    source = """.text; .globl crc, plain, wide, wider, main
        .p2align 4; first: call choose
        crc: jmp *chosen(%rip)
        choose: push %rbx; lea plain(%rip),%rsi; mov $1,%eax; cpuid; test $1<<20,%ecx; je 1f
        lea wide(%rip),%rsi; test $1<<28,%ecx; je 1f; lea wider(%rip),%rsi
        1: mov %rsi,chosen(%rip); pop %rbx; ret
        plain: ret
        wide: pclmulqdq $0,%xmm0,%xmm0; ret
        wider: vpclmulqdq $0,%xmm0,%xmm0,%xmm0; ret
        main: lea table(%rip),%rax; call *(%rax); xor %eax,%eax; ret
        .data; table: .quad crc; chosen: .quad first; .section .note.GNU-stack"""
    path = build(tmp_path / "program", source, language="assembler")
    assert [qemu(cpu, path).returncode for cpu in ("core2duo", "Nehalem")] == [0, SIGILL]
    assert verdicts(path, [host(V1), host(V2)]) == ["ok", "likely-fails"]


@pytest.mark.parametrize("flag", ["-Copt-level=0", "-O"])
def test_rust(tmp_path, kernels, flag):
    source = """extern "C" { fn top(v: *const i32, n: i32) -> i32; }
        fn main() {
            if is_x86_feature_detected!("avx2") { unsafe { top([1; 99].as_ptr(), 99) }; }
        }"""
    path = tmp_path / "program"
    run(need("rustc"), "-", flag, f"-Clink-arg={kernels[V4]}", "-o", path, input=source)
    assert qemu("Haswell", path).returncode == SIGILL
    assert verdicts(path) == ["ok", "ok", "likely-fails", "ok"]


@pytest.mark.parametrize(
    "source",
    [
        """APART int inner(int n) { return HAS ? top(v, n) : 0; }
        int work(int n) { return __builtin_cpu_supports("avx512vl") ? inner(n) : 0; }""",
        """static int wide = 1;
        void init(void) { if (!__builtin_cpu_supports("avx512vl")) wide = 0; }
        int work(int n) { return HAS && wide ? top(v, n) : 0; }""",
        """kernel *chosen = slow; void work(void) { kernel *best = top;
        if (HAS) chosen = __builtin_cpu_supports("avx512vl") ? best : slow; }""",
    ],
    ids=["in the caller", "in a flag", "in a choice"],
)
def test_a_second_check_still_guards(tmp_path, kernels, source):
    library = build(tmp_path / "libx.so", PRELUDE + source, kernels[V4])
    assert verdicts(library, [host(V1), host(V3)]) == ["ok", "ok"]


def test_the_bits_of_cpu_model_are_the_compilers():
    source = "".join(
        f'int f{bit}(void) {{ return __builtin_cpu_supports("{name}"); }}'
        for bit, name in enumerate(CPU_MODEL_BITS)
    )
    assembly = run(need("gcc"), "-O1", "-S", "-xc", "-", "-o-", input=source).stdout
    masks = [int(mask) % 2**32 for mask in re.findall(r"andl\s+\$(-?\d+)", assembly)]
    # The last is tested as a sign.
    assert masks[:31] == [1 << bit for bit in range(31)]


def test_every_bit_that_is_worked_out_is_what_this_cpu_computes(tmp_path):
    chance = random.Random(1)
    sizes = [("%al", "%cl"), ("%ah", "%cl"), ("%ax", "%cx"), ("%eax", "%ecx"), ("%rax", "%rcx")]
    forms = [f"{name} C,A" for name in ("add", "sub", "sbb", "cmp", "and", "or", "xor", "test")]
    forms += ["mov C,A", "xchg C,A"]
    forms += [f"{name} $3,A" for name in ["shl", "shr", "sar", "and", "or", "cmp"]]
    forms += ["neg A", "not A", "inc A", "dec A", "xor A,A", "sbb A,A", "cmp $-2,A", "adc C,A"]
    lines = [form.replace("A", a).replace("C", c) for form in forms for a, c in sizes]
    lines += [
        "bt %ecx,%eax",
        "bts %ecx,%eax",
        "btr $5,%eax",
        "shl %cl,%eax",
        "shr %cl,%rax",
        "cltq",
    ]
    lines += ["movsbl %cl,%eax", "movzwl %cx,%eax", "lea 3(%rax,%rcx,4),%eax", "imul %ecx,%eax"]
    conditions = ["e", "ne", "b", "ae", "s", "ns", "l", "ge", "a", "be", "g", "le"]
    lines += [form.format(one) for one in conditions for form in ("set{} %al", "cmov{} %ecx,%eax")]
    edges = [0, 1, 31, 32, 0x7F, 0x80, 0xFFFE, 1 << 31, 1 << 63, 2**64 - 1]
    cases = [
        (
            "; ".join(
                [*chance.choices(lines, k=3), f"set{chance.choice(conditions)} %al"][: 3 + n % 2]
            ),
            *chance.choices([*edges, chance.getrandbits(64)], k=2),
        )
        for n in range(1500)
    ]
    source = "".join(
        f"f{n}: mov ${a},%rax; mov ${c},%rcx; cmp %rcx,%rax; {code}; ret\n"
        for n, (code, a, c) in enumerate(cases)
    )
    calls = "".join(f"call f{n}; mov %rax,%rsi; call show\n" for n in range(len(cases)))
    show = 'show: lea form(%rip),%rdi; xor %eax,%eax; jmp printf@PLT\nform: .asciz "%lx "\n'
    main = f".globl main\nmain: push %rbx\n{calls}pop %rbx; xor %eax,%eax; ret\n{show}"
    program = build(tmp_path / "program", main + source, language="assembler")
    run(
        "objcopy", "-Obinary", build(tmp_path / "f.o", source, language="assembler"), tmp_path / "f"
    )
    code, settled = Decoder(64, (tmp_path / "f").read_bytes()), 0
    for case, truth in zip(cases, run(program).stdout.split(), strict=True):
        state = State({}, lambda _: UNKNOWN)
        for number, found in enumerate(iter(code.decode, None)):
            if found.flow_control:
                break
            step_for(found)(state)
            if number == 1 and chance.random() < 0.3:
                mask = chance.getrandbits(64) | -1 << 64
                state.places[-Register.RAX] = case[1] & mask, mask
        value, known = state.places[-Register.RAX]
        assert value == int(truth, 16) & known, case
        settled += known == -1
    assert settled > len(cases) // 2
