import pytest

from archflags.errors import ArchflagsError
from archflags.isa.levels import LEVELS, Target
from archflags.plan.flags import flag_steps, flags_for, portable_flags
from archflags.toolchain.identify import compiler_named
from support import need
from support.plans import COMPILERS, enabled_by, plan_of


def flags(target, compiler):
    return " ".join(flags_for(Target.parse(target), compiler_named(compiler)))


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("baseline", ["level", "exact"])
@pytest.mark.parametrize(
    "hosts", ["k8", "core2, amdfam10", "bdver2", "haswell, dhyana", "knl", "icelake-server, znver4"]
)
def test_flags_enable_the_baseline_and_nothing_that_a_host_lacks(
    tmp_path, compiler, baseline, hosts
):
    plan = plan_of(tmp_path, f"hosts: [{hosts}]\nbaseline: {baseline}")
    enabled = enabled_by(compiler, flags_for(plan.baseline, compiler_named(need(compiler))))
    assert LEVELS[plan.level] <= enabled <= plan.baseline.features <= plan.common


@pytest.mark.parametrize("compiler", COMPILERS)
def test_listed_features_equal_the_levels_name(compiler):
    family = compiler_named(need(compiler)).family
    for level, features in LEVELS.items():
        assert enabled_by(compiler, portable_flags(Target(level))) == features
        assert enabled_by(compiler, flag_steps(Target(level), family)[-1].flags) == features


@pytest.mark.parametrize(
    ("target", "compiler", "start"),
    [
        ("x86-64", "gcc@4.8", "-march=x86-64 -mtune=generic"),
        ("x86-64-v3", "gcc@11", "-march=x86-64-v3 "),
        ("x86-64-v3", "gcc@10.2", "-march=x86-64 -mtune=generic -msse3"),
        ("x86-64-v3", "clang@12", "-march=x86-64-v3 "),
        ("x86-64-v3", "clang@11.1", "-march=x86-64 "),
        ("x86-64-v3", "apple-clang@13", "-march=x86-64-v3 "),
        ("x86-64-v3", "apple-clang@12.0.5", "-march=x86-64 "),
        ("x86-64-v4", "icx@2023.1", "-march=x86-64-v4 "),
        ("x86-64-v3", "nvhpc@24.5", "-tp=x86-64-v3"),
        ("x86-64-v2+avx", "nvhpc@24.5", "-tp=px"),
        ("x86-64-v2", "msvc@19.40", "/arch:SSE4.2"),
        ("x86-64-v2", "msvc@19.29", "/arch:SSE2"),
        ("x86-64-v4", "MSVC@19.29", "/arch:AVX512"),
    ],
)
def test_flags_by_version(target, compiler, start):
    assert flags(target, compiler).startswith(start)


def test_old_gcc_does_not_split_unaligned_moves():
    assert flags("x86-64-v3", "gcc@9").endswith("-mno-avx256-split-unaligned-store")


@pytest.mark.parametrize(
    ("target", "compiler", "message"),
    [
        ("x86-64-v4", "gcc@4.8", "GCC 5 or later"),
        ("x86-64-v4+avx512fp16", "gcc@11.3", "keep avx512fp16 out"),
        ("x86-64-v2", "nvhpc@24.5", "needs AVX"),
        ("x86-64-v3", "tcc@1", "unknown compiler"),
        ("x86-64-v3", "gcc@new", "not a version"),
        ("x86-64-v3", "no-such-cc", "cannot run"),
        ("x86-64-v3", "true", "not a known compiler"),
    ],
)
def test_an_unable_compiler_is_an_error(target, compiler, message):
    with pytest.raises(ArchflagsError, match=message):
        flags(target, compiler)


def test_a_cross_compiler_is_an_error():
    with pytest.raises(ArchflagsError, match="does not build for x86-64"):
        compiler_named(need("aarch64-linux-gnu-gcc", "gcc-aarch64-linux-gnu"))


@pytest.mark.parametrize(
    ("versions", "requires", "by_name"),
    [
        (">=9", ">=9", False),
        (">=11", ">=11", True),
        (">10", ">10", False),
        ("12.10", "==12.10.*", True),
        ("~=10.2", "~=10.2", False),
        ("<13", ">=4.8,<13", False),
        (">= 9, < 14", ">=9,<14", False),
    ],
)
def test_a_range_gets_flags_for_all_of_it(tmp_path, versions, requires, by_name):
    plan = plan_of(tmp_path, f"hosts: [haswell]\ncompilers: {{gcc: '{versions}'}}")
    assert plan.compilers["gcc"].requires == requires
    assert ("-march=x86-64-v3" in plan.flags) == by_name


def test_the_plans_flags_suit_both_gcc_and_clang(tmp_path):
    plan = plan_of(tmp_path, "hosts: [haswell]\ncompilers: {gcc: '>=9', clang: 14}")
    assert plan.flags[0] == "-march=x86-64"
    assert enabled_by("clang-14", plan.flags) == enabled_by("gcc", plan.flags) == LEVELS[plan.level]
