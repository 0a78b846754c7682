"""Listings of made-up clusters, as kubectl and the other tools print them."""

import json

from archflags.fleet.load import load_fleet
from support import fleet_file, write

DISCOVERY = "feature.node.kubernetes.io"
#: What node-feature-discovery shows by default.
EVERY_CPU = "CMPXCHG8 FXSR X87 SYSCALL LAHF"
IVY_BRIDGE = f"{EVERY_CPU} AESNI AVX XSAVE OSXSAVE"
HASWELL = f"{IVY_BRIDGE} AVX2 FMA3 MOVBE"
SKYLAKE_SP = f"{HASWELL} ADX AVX512F AVX512BW AVX512CD AVX512DQ AVX512VL"


def discovered(flags, model=None, family=6, vendor="Intel"):
    labels = {f"{DISCOVERY}/cpu-cpuid.{flag}": "true" for flag in flags.split()}
    numbers = {"vendor_id": vendor, "family": str(family), "id": str(model)} if model else {}
    return labels | {f"{DISCOVERY}/cpu-model.{key}": value for key, value in numbers.items()}


def node(name, labels=(), kind=None, architecture="amd64", **spec):
    labels = {"kubernetes.io/hostname": name, **dict(labels)}
    if kind:
        labels["node.kubernetes.io/instance-type"] = kind
    managed = {"fieldsV1": {"f:labels": {f"f:{DISCOVERY}/cpu-cpuid.AVX512F": {}}}}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "annotations": {"note": "labels:\n  AVX512F: true\n\nend"},
            "labels": labels,
            "managedFields": [managed],
            "name": name,
        },
        "spec": spec,
        "status": {
            "images": [{"names": ["registry.example/app:1"], "sizeBytes": 1}],
            "nodeInfo": {"architecture": architecture, "osImage": "Ubuntu 22.04.5 LTS"},
        },
    }


def node_list(*nodes):
    return {"apiVersion": "v1", "items": list(nodes), "kind": "List", "metadata": {}}


def listed(folder, listing, more="", name="listing"):
    """The fleet of one inventory. `more` continues its entry, or the list of hosts."""
    write(folder, {name: listing if isinstance(listing, str) else json.dumps(listing, indent=4)})
    return load_fleet(fleet_file(folder, f"hosts:\n- inventory: {name}\n{more}"))


def levels(fleet):
    return {host.name: host.level.number for host in fleet.hosts}
