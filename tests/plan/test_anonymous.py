import pytest

from archflags.fleet.machine import on_this_machine, this_host
from archflags.plan.anonymous import anonymous_fleet_text
from archflags.plan.resolve import load_plan, make_plan
from support import fleet_file, write
from support.captures import ICELAKE, cpuinfo

SETTINGS = """
compilers: {gcc: ">=12", clang: 16}
build: {keep: ["*_avx2.c", "null"], drop: ["vendor/*"]}
audit: {ignore: "*/libitm.so*"}
"""


@pytest.mark.parametrize(
    "more",
    [
        "",
        "baseline: exact",
        "require: [sse4.2, pclmul]",
        "dispatch: {tiers: []}",
        "dispatch: {tiers: [x86-64-v4+gfni], tuning: speed/tuning.yaml}",
    ],
)
def test_the_anonymous_fleet_resolves_alike_and_names_no_host(tmp_path, more):
    write(tmp_path, {"secret-a.txt": cpuinfo(ICELAKE)})
    hosts = """hosts:
      - capture: secret-a.txt
      - {name: secret-b, instance: gcp/n1, os: rocky-8, count: 3}
      - {name: secret-c, cpu: diamondrapids}
      - {name: secret-d, cpu: diamondrapids}"""
    plan = load_plan(fleet_file(tmp_path, hosts + SETTINGS + more))
    text = anonymous_fleet_text(plan)
    (tmp_path / "secret-a.txt").unlink()
    again = load_plan(fleet_file(tmp_path, text))

    assert "secret" not in text and "rocky" not in text
    assert sorted(host.count for host in again.fleet.hosts) == [1, 2, 3]
    assert [tier.target for tier in again.tiers] == [tier.target for tier in plan.tiers]
    for field in ("baseline", "common", "compilers", "flags"):
        assert getattr(again, field) == getattr(plan, field)
    for field in ("keep", "drop", "ignore", "tuning", "exact", "require"):
        assert getattr(again.fleet, field) == getattr(plan.fleet, field)


def test_a_fleet_on_this_machine_keeps_the_build_settings(tmp_path):
    plan = load_plan(fleet_file(tmp_path, "hosts: [bdver2]\nrequire: [xop]" + SETTINGS))
    here = make_plan(on_this_machine(plan.fleet))
    assert here.common == this_host().features
    assert here.fleet.keep == plan.fleet.keep and here.fleet.ignore == plan.fleet.ignore


def test_tuning_is_relative_to_the_fleet_file_and_need_not_exist(tmp_path):
    assert load_plan(fleet_file(tmp_path, "hosts: [skylake]")).fleet.tuning is None
    plan = load_plan(fleet_file(tmp_path, "hosts: [skylake]\ndispatch: {tuning: t.yaml}"))
    assert plan.fleet.tuning == tmp_path / "t.yaml"
