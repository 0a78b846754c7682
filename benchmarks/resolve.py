"""Start-up of the commands beside `archspec cpu`, and how `resolve` scales."""

import json
import random
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import yaml

from archflags.isa.features import FEATURES
from archflags.isa.levels import LEVELS
from benchmarks.common import ARCHFLAGS, SCRIPTS, print_table, race, workspace

EXAMPLE = Path(__file__).parent.parent / "examples/cmake/fleet.yaml"
KINDS = [
    "cpu: Intel(R) Xeon(R) Gold 6248 CPU @ 2.50GHz",
    "cpu: AMD EPYC 7763 64-Core Processor",
    "cpu: Hygon C86 7285",
    "cpu: Xeon Gold 5320\n    guest: kvm64,+ssse3",
    "instance: aws/c5.large",
    "cpu: icelake-server\n    without: [avx512f]",
]


def start_up():
    commands = {
        "archspec cpu": [SCRIPTS / "archspec", "cpu"],
        "archflags resolve": [ARCHFLAGS, "resolve", EXAMPLE],
        "archflags resolve --format json": [ARCHFLAGS, "resolve", EXAMPLE, "--format", "json"],
        "archflags flags": [ARCHFLAGS, "flags", EXAMPLE],
        "archflags emit cmake": [ARCHFLAGS, "emit", "cmake", EXAMPLE],
        "archflags lookup": [ARCHFLAGS, "lookup", "Xeon Gold 5320"],
        "archflags probe": [ARCHFLAGS, "probe"],
        "archflags.resolve() in a new Python": [
            sys.executable,
            "-c",
            f"import archflags; archflags.resolve({str(EXAMPLE)!r})",
        ],
    }
    costs = race(commands, rounds=20)
    peer = costs["archspec cpu"].seconds
    rows = [
        (f"`{name}`", f"{cost.seconds * 1000:.0f}", f"{cost.seconds / peer:.1f}")
        for name, cost in costs.items()
    ]
    print_table("Start-up", ("Command", "ms", "Times archspec"), rows)


def named_fleet(count):
    entries = (
        f"  - name: node-{n}\n    {KINDS[n % len(KINDS)]}\n    os: ubuntu-22.04\n"
        for n in range(count)
    )
    path = workspace("resolve") / f"named-{count}.yaml"
    path.write_text("hosts:\n" + "".join(entries))
    return path


def captured_fleet(count):
    """One /proc/cpuinfo of 32 cores a host, in 200 feature sets."""
    folder = workspace(f"resolve/captures-{count}")
    chance = random.Random(1)
    first_core = Path("/proc/cpuinfo").read_text().split("\n\n")[0]
    texts = []
    for _ in range(200):
        names = {*chance.choice(list(LEVELS.values())), *chance.sample(sorted(FEATURES), 20)}
        flags = "fpu tsc msr cx8 cmov lm " + " ".join(FEATURES[name].linux for name in names)
        lines = [
            f"flags\t\t: {flags}" if line.startswith("flags") else line
            for line in first_core.splitlines()[1:]
        ]
        texts.append("".join(f"processor\t: {n}\n" + "\n".join(lines) + "\n\n" for n in range(32)))
    for n in range(count):
        (folder / f"node-{n}.txt").write_text(texts[n % len(texts)])
    (folder / "fleet.yaml").write_text("hosts:\n  - capture: '*.txt'\n")
    return folder / "fleet.yaml"


def scale():
    fleets = {f"{count:,} named hosts": named_fleet(count) for count in (10_000, 100_000)}
    fleets |= {f"{count:,} captures": captured_fleet(count) for count in (1_000, 10_000)}
    rows = []
    for name, path in fleets.items():
        formats = {
            kind: [ARCHFLAGS, "resolve", path, "--format", kind] for kind in ("text", "json")
        }
        costs = race(formats, rounds=2).values()
        rows.append((name, *(f"{cost.seconds:.2f} s, {cost.megabytes:.0f} MB" for cost in costs)))
    print_table("Large fleets", ("Fleet", "Text report", "JSON"), rows)


def kubernetes_node(number):
    """As kubectl prints one, in about 20 kB: mostly images, conditions and labels."""
    flags = ["AESNI", "AVX", "AVX2", "FMA3", "HYPERVISOR", "LAHF", "MOVBE", "XSAVE"]
    flags += [f"OTHER_{n}" for n in range(45 + number % 7)]
    model = {"vendor_id": "Intel", "family": "6", "id": ("63", "79", "85")[number % 3]}
    labels = {f"feature.node.kubernetes.io/cpu-cpuid.{flag}": "true" for flag in flags}
    labels |= {f"feature.node.kubernetes.io/cpu-model.{key}": model[key] for key in model}
    labels |= {f"example.com/label-{n}": f"value-{number}" for n in range(25)}
    fields = ("lastHeartbeatTime", "lastTransitionTime", "message", "reason", "status", "type")
    images = [[f"registry.example/app-{n}@sha256:{number:064}", f"app:{n}"] for n in range(36)]
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "annotations": {"nfd.node.kubernetes.io/feature-labels": ",".join(flags)},
            "labels": labels,
            "name": f"node-{number}",
        },
        "spec": {"podCIDR": "10.0.0.0/24", "providerID": f"k3s://node-{number}"},
        "status": {
            "conditions": [dict.fromkeys(fields, f"condition {n} of a node") for n in range(5)],
            "images": [{"names": names, "sizeBytes": number} for names in images],
            "nodeInfo": {"architecture": "amd64", "osImage": "Ubuntu 22.04.5 LTS"}
            | {f"version{n}": "v1.31.6" for n in range(8)},
        },
    }


def listings(count):
    """The same number of hosts in each format that holds many in one file."""
    nodes = {"apiVersion": "v1", "items": list(map(kubernetes_node, range(count))), "kind": "List"}
    cpus = ("haswell", "icelake", "znver3")
    instances = [{"InstanceId": f"i-{n}", "InstanceType": "m5.large"} for n in range(count)]
    yield "kubectl.json", lambda: json.dumps(nodes, indent=4)
    yield "kubectl.yaml", lambda: yaml.dump(nodes, Dumper=yaml.CSafeDumper)
    yield "ec2.json", lambda: json.dumps({"Reservations": [{"Instances": instances}]})
    rows = [(f"node{n}", cpus[n % 3]) for n in range(count)]
    yield "slurm.conf", lambda: "".join(f"NodeName={n} Features=ib,{cpu}\n" for n, cpu in rows)
    yield "hosts.csv", lambda: "name,cpu\n" + "".join(f"{n},{cpu}\n" for n, cpu in rows)


def write_listings(count):
    paths = []
    for name, text in listings(count):
        paths.append(workspace("resolve") / f"{count}-{name}")
        if not paths[-1].exists():
            paths[-1].write_text(text())
    return paths


def inventories():
    # A child's peak memory starts at its parent's, so the listings are made in another process.
    with ProcessPoolExecutor(1) as maker:
        paths = [path for made in maker.map(write_listings, (1_250, 5_000)) for path in made]
    costs = race({path: [ARCHFLAGS, "resolve", path] for path in paths}, rounds=3)
    rows = [
        (
            path.name,
            f"{path.stat().st_size / 1e6:.1f}",
            *(f"{part:.2f}" for part in cost[:2]),
            f"{cost.megabytes:.0f}",
        )
        for path, cost in costs.items()
    ]
    print_table("Inventories", ("Hosts and format", "File, MB", "s", "CPU s", "Memory, MB"), rows)


def main():
    start_up()
    scale()
    inventories()


if __name__ == "__main__":
    main()
