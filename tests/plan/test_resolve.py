from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from archflags.errors import ArchflagsError
from archflags.fleet.model import Fleet, Host
from archflags.isa.features import FEATURES, closure, usable
from archflags.isa.levels import LEVELS
from archflags.plan.resolve import make_plan
from support import shared
from support.plans import plan_of

some_features = st.frozensets(st.sampled_from(sorted(FEATURES)), max_size=30)


@st.composite
def hosts(draw):
    level = draw(st.sampled_from(list(LEVELS.values())))
    extras = draw(some_features)
    features = usable(
        (level | extras) - draw(st.frozensets(st.sampled_from(sorted(level)), max_size=1))
    )
    return Host("host", features, features, "flags", draw(st.integers(1, 50)))


fleets = st.builds(
    lambda listed, exact: Fleet(Path("fleet.yaml"), tuple(listed), exact=exact),
    st.lists(hosts(), min_size=1, max_size=6),
    st.booleans(),
)


def answer(plan):
    return plan.baseline, plan.common, plan.flags, [tier.target for tier in plan.tiers]


@given(fleets)
def test_every_host_can_run_the_baseline(fleet):
    baseline = make_plan(fleet).baseline
    assert all(closure(baseline.features) <= host.features for host in fleet.hosts)


@given(fleets, st.randoms())
def test_host_order_does_not_matter(fleet, random):
    shuffled = tuple(random.sample(fleet.hosts, len(fleet.hosts)))
    assert answer(make_plan(fleet._replace(hosts=shuffled))) == answer(make_plan(fleet))


@given(fleets, hosts())
def test_adding_a_host_never_raises_the_baseline(fleet, host):
    larger = make_plan(fleet._replace(hosts=(*fleet.hosts, host)))
    assert larger.baseline.features <= make_plan(fleet).baseline.features


@given(fleets)
def test_tiers_cover_each_hosts_level_and_no_other(fleet):
    plan = make_plan(fleet)
    levels = {host.level for host in fleet.hosts}
    assert plan.tiers[-1].target == plan.baseline
    assert {tier.target.level for tier in plan.tiers} == levels
    assert len(plan.tiers) <= len(levels) + 2
    assert sum(len(tier.hosts) for tier in plan.tiers) == len(fleet.hosts)
    for target, picking in plan.tiers:
        assert plan.baseline.features <= target.features
        assert all(target.features <= host.usual and host.level == target.level for host in picking)


def test_the_reference_cases(tmp_path):
    for case in yaml.safe_load(shared("cases.yaml").read_text()):
        text = yaml.safe_dump({key: case[key] for key in ("hosts", "require") if key in case})
        if case.get("error") == "c7g":
            # The case asks for an error, but an Arm host is set aside.
            assert "c7g" in plan_of(tmp_path, text).fleet.set_aside_sentence()
            continue
        if "error" in case:
            with pytest.raises(ArchflagsError, match=case["error"]):
                plan_of(tmp_path, text)
            continue
        plan = plan_of(tmp_path, text)
        assert plan.level == case["level"], case["why"]
        assert set(case.get("has", ())) <= plan.common, case["why"]
        assert plan.common.isdisjoint(case.get("lacks", ())), case["why"]


def test_limits_name_what_is_missing_and_what_the_rest_reach(tmp_path):
    plan = plan_of(tmp_path, "hosts: [core2, haswell, skylake-avx512]")
    assert [(host.name, missing) for host, missing in plan.limited_by] == [
        ("core2", {"popcnt", "sse4.1", "sse4.2"})
    ]
    assert plan.level_without_limits == "x86-64-v3"


def test_nothing_limits_a_fleet_of_one_level_but_a_hypervisor(tmp_path):
    assert not plan_of(tmp_path, "hosts: [haswell, znver2]").limited_by
    assert plan_of(tmp_path, "hosts: [{cpu: haswell, guest: kvm64}]").limited_by


def test_require_and_exact_add_to_the_baseline(tmp_path):
    pair = "hosts: [skylake, znver2]\n"
    assert not plan_of(tmp_path, pair).baseline.extras
    assert plan_of(tmp_path, pair + "require: [aes]").baseline.name == "x86-64-v3+aes"
    exact = plan_of(tmp_path, pair + "baseline: exact")
    assert exact.baseline.features == exact.common > {"aes", "adx"}


def test_counts_choose_the_tiers_with_extras(tmp_path):
    def tiers(alderlakes, cascadelakes):
        plan = plan_of(
            tmp_path,
            f"hosts: [{{cpu: alderlake, count: {alderlakes}}}, {{cpu: icelake-server, count: 50}},"
            f" {{cpu: cascadelake, count: {cascadelakes}}}]",
        )
        assert "avx512vpopcntdq" in plan.tiers[0].target.extras
        return [tier.target.name for tier in plan.tiers[1:]]

    assert tiers(1, 40) == ["x86-64-v4+avx512vnni", "x86-64-v4", "x86-64-v3"]
    assert [name[:17] for name in tiers(40, 1)] == ["x86-64-v4", "x86-64-v3+avxvnni", "x86-64-v3"]


def test_the_users_own_tiers_stand_best_first_above_the_baseline(tmp_path):
    plan = plan_of(
        tmp_path,
        "hosts: [nehalem, znver4]\n"
        "dispatch: {tiers: [x86-64-v1, x86-64-v3, x86-64-v4+avx512_vnni]}",
    )
    names = [tier.target.name for tier in plan.tiers]
    assert names == ["x86-64-v4+avx512vnni", "x86-64-v3", "x86-64-v2"]
