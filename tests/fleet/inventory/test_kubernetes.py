import json

import pytest
import yaml

from archflags.errors import ArchflagsError
from support.inventories import (
    EVERY_CPU,
    HASWELL,
    IVY_BRIDGE,
    SKYLAKE_SP,
    discovered,
    levels,
    listed,
    node,
    node_list,
)

OLD_DISCOVERY = "ADX AESNI AVX AVX2 FMA3"
CLUSTER = node_list(
    node("new", discovered(SKYLAKE_SP, 85)),
    node("old", discovered(IVY_BRIDGE, 62)),
    node("cloud", kind="m6a.large", providerID="aws:///us-east-1a/i-1"),
    node("graviton", kind="m7g.large", architecture="arm64"),
)


@pytest.mark.parametrize(
    ("labels", "kind", "level"),
    [
        (discovered(SKYLAKE_SP, 85), None, 4),
        (discovered(f"{HASWELL} HYPERVISOR", 85), None, 3),
        (discovered(f"{IVY_BRIDGE} HYPERVISOR", 85), None, 2),
        (discovered(f"{IVY_BRIDGE} AVX2 HYPERVISOR", 94), None, 2),
        (discovered(f"{EVERY_CPU} AESNI MOVBE XSAVE", 94), None, 2),
        (discovered(f"{EVERY_CPU} AESNI HYPERVISOR", 44), "k3s", 2),
        (discovered(f"{EVERY_CPU} HYPERVISOR", 26), None, 2),
        (discovered(f"{EVERY_CPU} HYPERVISOR", 6, family=15), None, 1),
        (discovered(EVERY_CPU, 37), None, 1),
        (discovered(HASWELL, 1, family=25, vendor="AMD"), None, 3),
        (discovered(HASWELL, 1, family=24, vendor="Hygon"), None, 3),
        (discovered(OLD_DISCOVERY, 79), None, 3),
        (discovered(OLD_DISCOVERY), "n1-standard-4", 3),
        (discovered(OLD_DISCOVERY), "c5.large", 3),
        (discovered(f"{HASWELL} X86_64_V1 X86_64_V2 X86_64_V3"), None, 3),
        (discovered(f"{HASWELL} X86_64_V1 X86_64_V2", 60), None, 2),
        (discovered(f"{HASWELL} SSE2 SSE3 SSSE3 SSE4 SSE42 POPCNT CX16 CMOV", 60), None, 2),
        (discovered(HASWELL, 63) | dict.fromkeys(discovered("AVX2"), "false"), None, 2),
        ({}, "Standard_D2s_v3", 3),
    ],
    ids=range(19),
)
def test_the_flags_shown_and_the_model_give_the_level(tmp_path, labels, kind, level):
    assert levels(listed(tmp_path, node("n", labels, kind))) == {"n": level}


def test_the_report_says_what_was_inferred_and_a_false_flag_does_not_count(tmp_path):
    (host,) = listed(tmp_path, node("n", discovered(f"{SKYLAKE_SP} AMXFP8", 85))).hosts
    assert "inferred from Intel family 6 model 85" in host.notes[0]
    assert "amx-fp8" not in host.features
    assert (host.os, host.identity) == ("ubuntu-22.04", ("GenuineIntel", 6, 85))


@pytest.mark.parametrize(
    ("one", "why"),
    [
        (node("n", discovered(SKYLAKE_SP)), "no label gives the model"),
        (node("n", discovered(SKYLAKE_SP, 250)), "model 250 is unknown"),
        (node("n", discovered(f"{EVERY_CPU} HYPERVISOR", 85)), "hides the AVX"),
        (node("n", discovered(HASWELL, 107, 15, "AMD")), "do not agree"),
        (node("n", discovered(f"{EVERY_CPU} HYPERVISOR", 85), "m5.large"), "hides the AVX"),
        (node("n", kind="rke2"), "'rke2' is unknown"),
        (node("n", kind="m5.large", providerID="openstack:///1"), "'m5.large' is unknown"),
        (node("n", kind="m7g.large"), "'m7g.large' is unknown"),
        (node("n"), "no instance type"),
    ],
    ids=range(9),
)
def test_a_node_that_is_not_described_is_named(tmp_path, one, why):
    with pytest.raises(ArchflagsError, match=f"\n  n: .*{why}"):
        listed(tmp_path, node_list(*CLUSTER["items"], one))


def test_kubevirt_labels_are_complete_and_old_ones_lean_on_the_guest_models(tmp_path):
    def labels(flags, guests):
        keys = [f"cpu-feature.node.kubevirt.io/{flag}" for flag in flags.split()]
        keys += [f"cpu-model.node.kubevirt.io/{guest}" for guest in guests.split()]
        return dict.fromkeys(keys, "true")

    nodes = node_list(
        node("new", labels("sse2 pni ssse3 cx16 lahf_lm sse4.1", "Penryn Haswell")),
        node("old", labels("sse4.2 popcnt aes", "Penryn")),
    )
    assert levels(listed(tmp_path, nodes)) == {"new": 1, "old": 2}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(CLUSTER),
        f"me@box:~$ kubectl get nodes -o json\n{json.dumps(CLUSTER, indent=4)}\nme@box:~$ ",
        json.dumps(CLUSTER["items"]),
        "\n".join(map(json.dumps, CLUSTER["items"])),
        yaml.dump(CLUSTER),
        "\N{BYTE ORDER MARK}" + yaml.dump(CLUSTER).replace("\n", "\r\n"),
        f"$ kubectl get nodes -o yaml\n{yaml.dump(CLUSTER, indent=4)}",
        yaml.dump(CLUSTER, default_flow_style=None),
        yaml.dump_all(CLUSTER["items"]),
    ],
    ids=range(9),
)
def test_every_way_of_saving_gives_the_same_fleet(tmp_path, text):
    fleet = listed(tmp_path, text)
    assert levels(fleet) == {"new": 4, "old": 2, "cloud": 3}
    assert fleet.set_aside == (("graviton", "aarch64", 1),)


@pytest.mark.parametrize("dump", [yaml.dump, lambda nodes: json.dumps(nodes, indent=1)])
def test_a_listing_that_is_cut_never_loses_a_node(tmp_path, dump):
    lines = dump(node_list(*CLUSTER["items"][:2])).splitlines(keepends=True)
    for end in range(len(lines)):
        try:
            fleet = listed(tmp_path, "".join(lines[:end]))
        except ArchflagsError:
            continue
        assert levels(fleet) == {"new": 4, "old": 2}, end


def test_one_page_of_a_listing_is_refused(tmp_path):
    with pytest.raises(ArchflagsError, match="one page"):
        listed(tmp_path, CLUSTER | {"metadata": {"continue": "abc"}})


def test_names_match_instance_types_and_labels(tmp_path):
    nodes = node_list(node("a", kind="s-2vcpu-4gb"), node("b", {"pool": "Old"}))
    names = "  names: {s-2vcpu-4gb: haswell, pool=old: nehalem}"
    assert levels(listed(tmp_path, nodes, names)) == {"a": 3, "b": 2}
