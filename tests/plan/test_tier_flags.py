import pytest

from archflags.isa.levels import Target
from archflags.plan.flags import flags_for
from archflags.plan.recipes import speed_flags
from archflags.plan.tier_flags import same_answer_steps
from archflags.toolchain.identify import identify
from support import need, run

SOURCE = """
void add(float *restrict out, const float *a, int n) { for (int i = 0; i < n; i++) out[i] += a[i]; }
void clear(char *row) { __builtin_memset(row, 0, 256); }
"""


def assembly(command, tier, source=SOURCE):
    compiler, target = identify([need(command)]), Target.parse(tier)
    tuning = speed_flags(target, compiler)
    (same_answers,) = same_answer_steps(target, compiler.family)
    flags = *flags_for(target, compiler), *tuning, *same_answers.flags
    return run(command, "-O3", "-Werror", *flags, "-S", "-o-", "-xc", "-", input=source).stdout


@pytest.mark.parametrize("command", ["gcc-11", "gcc-12", "clang-14", "clang-19"])
@pytest.mark.parametrize(("level", "register"), [(2, "xmm"), (3, "ymm"), (4, "zmm")])
def test_a_tier_uses_its_widest_vectors(command, level, register):
    additions = [
        line for line in assembly(command, f"x86-64-v{level}").split("\n") if "addps" in line
    ]
    assert any(register in line for line in additions)


def test_gcc_12_clears_memory_with_vectors():
    assert "stos" not in assembly("gcc-12", "x86-64-v3")


def test_half_floats_are_worked_out_in_float_as_on_the_baseline():
    source = "_Float16 f(_Float16 a, _Float16 b) { return a * b + a; }"
    assert "mulss" in assembly("gcc-12", "x86-64-v4+avx512fp16", source)
