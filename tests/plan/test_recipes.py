import pytest

from archflags.catalog.compilers import Compiler
from archflags.isa.levels import Target
from archflags.plan.flags import flags_for
from archflags.plan.recipes import all_recipes, recipes_for, speed_flags, speed_steps
from archflags.toolchain.identify import identify
from support import need, run
from support.plans import COMPILERS, enabled_by

V3, V4 = Target.parse("x86-64-v3"), Target.parse("x86-64-v4")
SUM = "float f(float *a, int n) { float s = 0; while (n--) s += a[n] * a[n]; return s; }"


@pytest.mark.parametrize("command", COMPILERS)
@pytest.mark.parametrize("tier", ["x86-64", "x86-64-v3", "x86-64-v4"])
def test_every_recipe_compiles_enables_no_feature_and_keeps_sums_in_order(command, tier):
    compiler, target = identify([need(command)]), Target.parse(tier)
    level, left = flags_for(target, compiler), dict(recipes_for(target, compiler))
    plain = enabled_by(command, level)
    while left:
        # One recipe for each setting at a time, so that none replaces another.
        names = tuple({recipe.setting: name for name, recipe in left.items()}.values())
        flags = [*level, *speed_flags(target, compiler, names)]
        assert all(set(left.pop(name).flags) <= set(flags) for name in names)
        assert enabled_by(command, flags) == plain
        done = run(
            command,
            "-O3",
            "-Werror",
            "-ffp-contract=off",
            *flags,
            "-S",
            "-o-",
            "-xc",
            "-",
            input=SUM,
        )
        assert done.stderr == ""
        assert "addss" in done.stdout
        assert "addps" not in done.stdout


def test_a_recipe_replaces_the_default_for_its_setting():
    flags = speed_flags(V4, Compiler("gcc", (12, 2)), ("width-256",))
    assert [flag for flag in flags if "vector-width" in flag] == ["-mprefer-vector-width=256"]


def test_each_version_gets_only_the_flags_that_it_knows():
    def flags(*version):
        steps = speed_steps(V3, "gcc", ("tune-amd",))
        return next((step.flags for step in steps if step.covers(version)), [])

    assert flags(8, 5) == []
    assert "-mtune=generic" in flags(9, 4)
    assert "-mtune=znver3" in flags(11, 3)
    assert "-mstore-max=256" in flags(15, 1)
    assert "-mstore-max=256" not in flags(16, 1)


def test_partners_are_recipes_of_the_same_compiler():
    known = {(recipe.family, recipe.name) for recipe in all_recipes()}
    assert all((each.family, name) in known for each in all_recipes() for name in each.partners)
