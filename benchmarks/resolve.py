"""Start-up of the commands beside `archspec cpu`, and how `resolve` scales."""

import random
import sys
from pathlib import Path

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


def main():
    start_up()
    scale()


if __name__ == "__main__":
    main()
