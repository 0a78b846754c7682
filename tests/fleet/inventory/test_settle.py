import json
import os
import sys

import pytest
import yaml

from archflags.errors import ArchflagsError
from archflags.fleet.load import load_fleet
from archflags.plan.resolve import load_plan
from support import ROOT, archflags, fleet_file, run, shared, write
from support.captures import CORE2, cpuinfo
from support.inventories import IVY_BRIDGE, discovered, levels, listed, node, node_list

SINFO = "NODELIST AVAIL_FEATURES\nnew[1-2] icelake\nold[1-3] ivybridge\nodd[1-2] turing\n"


@pytest.mark.parametrize(
    ("file", "level", "machines", "set_aside"),
    [
        ("kubectl-get-nfd-broadwell-guest.json", 3, 1, 0),
        ("kubectl-get-aks-no-nfd.json", 3, 3, 0),
        ("kubectl-get-kubevirt-haswell.yaml", 3, 1, 0),
        ("slurm-sinfo-gcc-names.txt", 2, 83, 0),
        ("virsh-domcapabilities-granite-rapids.xml", 4, 1, 0),
        ("aws-ec2-mixed-architectures.json", 2, 2, 1),
        ("aws-ec2-m3-and-m4.json", 3, 3, 0),
    ],
)
def test_real_listings(file, level, machines, set_aside):
    plan = load_plan(shared("corpus/inventories") / file)
    assert plan.level.number == level
    assert (len(plan.fleet.hosts), len(plan.fleet.set_aside)) == (machines, set_aside)


@pytest.mark.parametrize(
    "file", ["kubectl-get-digitalocean-no-cpu.json", "slurm-scontrol-features-name-gpus.txt"]
)
def test_real_listings_that_do_not_tell(file):
    result = archflags("resolve", shared("corpus/inventories") / file, check=False)
    assert result.returncode == 2
    assert all(word in result.stderr for word in ("node-1", "node-5", "names:", "capture"))


def test_the_manuals_example(tmp_path):
    example = (ROOT / "docs/inventory.md").read_text().split("```yaml\n")[1].partition("```")[0]
    listing = "NODELIST AVAIL_FEATURES\na1 hsw\na2 skylake\na3 (null)\n"
    write(tmp_path, {"sinfo.txt": listing, "captures/a3.txt": cpuinfo(CORE2)})
    assert levels(load_fleet(fleet_file(tmp_path, example))) == {"a1": 3, "a2": 4, "a3": 1}


def test_the_way_out_that_the_error_gives_works(tmp_path):
    with pytest.raises(ArchflagsError) as caught:
        listed(tmp_path, SINFO)
    entry = "\n".join(caught.value.hint.splitlines()[2:4]).replace("CPU", "core2")
    assert levels(load_fleet(fleet_file(tmp_path, f"hosts:\n{entry}")))["odd2"] == 1


def test_a_capture_or_an_entry_of_the_same_name_wins(tmp_path):
    write(tmp_path, {"caps/ODD1.txt": cpuinfo(CORE2), "caps/other.txt": cpuinfo(CORE2)})
    more = """\
- {capture: caps/*.txt, name: lab}
- {name: odd2, cpu: Apple M2}
- {name: "old[2-3]", cpu: haswell}
"""
    fleet = listed(tmp_path, SINFO, more)
    assert levels(fleet) == {
        "lab/other": 1,
        "new1": 4,
        "new2": 4,
        "old1": 2,
        "old2": 3,
        "old3": 3,
        "odd1": 1,
    }
    assert fleet.set_aside == (("odd2", "aarch64", 1),)


def test_a_name_that_archflags_made_up_replaces_no_host(tmp_path):
    sheet = "name,cpu\nhost-2,core2\nhaswell,core2\n"
    fleet = listed(tmp_path, sheet, "- flags: sse2 pni\n- haswell")
    assert len(fleet.hosts) == 4


def test_os_and_without_apply_to_every_listed_host(tmp_path):
    fleet = listed(tmp_path, "cpu\nicelake\n", "  os: Rocky 8\n  without: avx512f")
    assert [(host.level.number, host.os) for host in fleet.hosts] == [(3, "rocky-8")]


def test_ec2_as_yaml_or_through_a_query_and_never_one_page(tmp_path):
    instances = [
        {"InstanceId": "i-1", "InstanceType": "c5.large", "State": {"Name": "stopped"}},
        {"InstanceId": "i-2", "InstanceType": "m1.small", "State": {"Name": "terminated"}},
        {"InstanceId": "i-3", "InstanceType": "z99g.large", "Architecture": "arm64"},
    ]
    whole = {"Reservations": [{"Instances": instances}]}
    for listing in (whole, yaml.dump(whole), [instances]):
        fleet = listed(tmp_path, listing)
        assert (levels(fleet), len(fleet.set_aside)) == ({"i-1": 4}, 1)
    assert levels(listed(tmp_path, {"Reservations": []}, "- haswell")) == {"haswell": 3}
    with pytest.raises(ArchflagsError, match="one page"):
        listed(tmp_path, whole | {"NextToken": "abc"})
    instances[0]["InstanceType"] = "z99.large"
    with pytest.raises(ArchflagsError, match="i-1: unknown instance"):
        listed(tmp_path, whole)
    assert levels(listed(tmp_path, whole, "  names: {z99: haswell}")) == {"i-1": 3}


def test_the_report_names_the_limiting_nodes_for_each_tool(tmp_path):
    nodes = [node(name, discovered(IVY_BRIDGE, 62)) for name in ("k1", "k2")]
    arm = node("k3", architecture="arm64")
    write(tmp_path, {"k.json": json.dumps(node_list(*nodes, arm)), "s.txt": SINFO})
    fleet = fleet_file(tmp_path, "hosts: [{inventory: [k.json, s.txt], names: {turing: rome}}]")
    report = archflags("resolve", fleet).stdout
    assert "  kubectl cordon k1 k2\n  sbatch --exclude='old[1-3]'\n" in report
    assert "Set aside 1 machine of another architecture (aarch64): k3." in report
    document = json.loads(archflags("resolve", fleet, "--format", "json").stdout)
    assert document["limiting_nodes"] == {"kubernetes": "k1 k2", "slurm": "old[1-3]"}
    assert document["set_aside"] == [{"host": "k3", "architecture": "aarch64", "count": 1}]


def test_builds_watch_an_inventorys_files(tmp_path):
    write(tmp_path, {"lists/a.csv": "cpu\nhaswell\n", "lists/more/b.csv": "cpu\ncore2\n"})
    fleet = load_fleet(fleet_file(tmp_path, "hosts: [inventory: lists]"))
    assert fleet.captures == (tmp_path / "lists/a.csv", tmp_path / "lists/more/b.csv")
    assert fleet.capture_patterns == (f"{tmp_path}/lists/**/*",)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("inventory: none.json", "fleet.yaml:2: no file matches"),
        ("inventory: []", "fleet.yaml:2: `inventory` is empty"),
        ("inventory: lscpu.txt", "lscpu.txt: it is not an inventory"),
        ("inventory: book.xlsx", "Save the sheet as CSV"),
        ("inventory: fifo", "not a regular file"),
        ("{inventory: s.txt, cpu: core2}", "unknown key 'cpu' in an inventory"),
        ("{inventory: s.txt, names: {turing: hasswell}}", "fleet.yaml:2: unknown CPU"),
    ],
)
def test_errors(tmp_path, entry, cause):
    write(tmp_path, {"s.txt": SINFO, "lscpu.txt": cpuinfo(CORE2), "book.xlsx": "PK\3\4"})
    os.mkfifo(tmp_path / "fifo")
    with pytest.raises(ArchflagsError, match=cause):
        load_fleet(fleet_file(tmp_path, f"hosts:\n- {entry}"))


def test_a_fleet_without_inventories_loads_no_reader(tmp_path):
    code = "import sys, archflags; archflags.resolve(sys.argv[1]); print(*sys.modules)"
    modules = run(sys.executable, "-c", code, fleet_file(tmp_path, "hosts: [skylake]")).stdout
    assert "archflags.fleet.load" in modules and "inventory" not in modules


def test_a_listed_name_cannot_steer_the_terminal(tmp_path):
    kinds = {"\x1b[2J\ud800": "m1.large", "new": "c5.large"}
    listed(tmp_path, [{"InstanceId": name, "InstanceType": kind} for name, kind in kinds.items()])
    report = archflags("resolve", tmp_path / "fleet.yaml").stdout
    assert "--instance-ids" in report and "\x1b" not in report
