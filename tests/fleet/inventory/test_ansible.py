import json
import sys
from pathlib import Path

import pytest
import yaml

from archflags.errors import ArchflagsError
from archflags.fleet.load import load_fleet
from archflags.fleet.machine import this_host
from support import run, write
from support.captures import CORE2, NAME
from support.inventories import levels, listed


def facts(role="host", **more):
    known = {
        "architecture": "x86_64",
        "distribution": "Rocky",
        "distribution_version": "9.3",
        "processor": ["0", "GenuineIntel", NAME, "1", "GenuineIntel", NAME],
        "virtualization_role": role,
    }
    return {f"ansible_{key}": value for key, value in (known | more).items()}


@pytest.mark.skipif(sys.version_info < (3, 11), reason="the last Ansible for 3.10 gathers no flags")
def test_the_tree_the_cache_and_the_output_of_real_ansible(tmp_path):
    environment = {
        "ANSIBLE_HOME": tmp_path / "home",
        "ANSIBLE_REMOTE_TMP": tmp_path / "tmp",
        "ANSIBLE_CACHE_PLUGIN": "jsonfile",
        "ANSIBLE_CACHE_PLUGIN_CONNECTION": tmp_path / "cache",
        "LC_ALL": "C.UTF-8",
    }
    printed = run(
        *(Path(sys.executable).with_name("ansible"), "all", "-i", "a.example,b", "-c", "local"),
        *("-e", f"ansible_python_interpreter={sys.executable}", "--tree", tmp_path / "tree"),
        *("-m", "setup", "-a", "gather_subset=!all,hardware,virtual"),
        env=environment,
        input="",
    ).stdout
    write(tmp_path, {"printed": printed})
    for source in ("tree", "cache", "printed"):
        hosts = load_fleet(tmp_path / source).hosts
        assert sorted(host.name for host in hosts) == ["a.example", "b"], source
        assert {host.features for host in hosts} == {this_host().features}


@pytest.mark.parametrize(
    "listing",
    [
        facts(),
        facts("NA"),
        {"ansible_facts": facts(), "changed": False},
        {"__payload__": json.dumps(facts())},
        {"ansible_facts": {key[8:]: value for key, value in facts().items()}},
        {"web": facts()},
        {
            "plays": [
                {"tasks": [{"hosts": {"web": {"ansible_facts": facts()}}}, {"hosts": {"web": {}}}]}
            ]
        },
        yaml.dump(facts()),
        f"web | SUCCESS => {json.dumps({'ansible_facts': facts()})}",
        f'TASK [debug]\nok: [web] => {json.dumps({"msg": facts()})}\nok: [web] => {{"msg": ""}}',
    ],
    ids=range(10),
)
def test_the_model_counts_on_bare_metal_however_the_facts_are_wrapped(tmp_path, listing):
    (host,) = listed(tmp_path, listing, name="web").hosts
    assert (host.name, host.level, host.os) == ("web", "x86-64-v4", "rocky-9")


def test_flags_beat_the_model_and_ec2_gives_the_instance_type(tmp_path):
    hosts = {
        "masked": facts("guest", flags=CORE2.split()),
        "cloud": facts("NA", system_vendor="Amazon EC2", product_name="m5a.large"),
        "pi": facts(architecture="armv7l"),
    }
    fleet = listed(tmp_path, hosts)
    assert levels(fleet) == {"masked": 1, "cloud": 3}
    assert fleet.set_aside == (("pi", "armv7l", 1),)


@pytest.mark.parametrize(
    ("result", "why"),
    [
        (facts("guest"), "bare metal"),
        (facts(""), "bare metal"),
        (facts(virtualization_tech_guest=["kvm"]), "bare metal"),
        (facts(system_vendor="VMware, Inc."), "bare metal"),
        (facts(processor=["Intel Xeon Processor (Cascadelake)"]), "bare metal"),
        ({"changed": False, "msg": "Failed to connect", "unreachable": True}, "could not reach"),
        ({"discovered_interpreter_python": "/usr/bin/python3"}, "no hardware facts"),
    ],
    ids=range(7),
)
def test_a_host_that_the_facts_leave_open_is_named(tmp_path, result, why):
    write(tmp_path, {"good": json.dumps(facts()), "db.example": json.dumps(result)})
    with pytest.raises(ArchflagsError, match=f"\n  db.example: .*{why}"):
        load_fleet(tmp_path)


@pytest.mark.parametrize("name", ["msg-1", "processor3", "ansible_controller"])
def test_a_hosts_name_may_start_as_a_facts_does(tmp_path, name):
    facts = {"ansible_processor": ["Intel Xeon Gold 5320"], "ansible_virtualization_role": "host"}
    assert levels(listed(tmp_path, {name: facts})) == {name: 4}
