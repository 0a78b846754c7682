"""What dispatch costs: in each call, and in the build."""

import shlex

from archflags.plan.flags import portable_flags
from archflags.plan.resolve import load_plan
from benchmarks.common import print_table, race
from benchmarks.dispatch.builds import (
    COMPILERS,
    HERE,
    KERNELS,
    WORK,
    dispatch_command,
    fetched,
    run,
)

# Each body differs between tiers, or there would be no stub.
BODIES = {
    "one instruction": "x << (x & 7)",
    "a small hash": "(x ^ x >> (x & 15)) * 0x85ebca6b",
}


def stub():
    rows = []
    for label, body in BODIES.items():
        (WORK / "tiny.c").write_text(f"unsigned NAME(unsigned x) {{ return {body}; }}\n")
        run(*dispatch_command("gcc", ["tiny.c"], "tiny.o", "-DNAME=stubbed"))
        direct = "-march=native", "-DNAME=direct", "tiny.c"
        run("gcc", "-O3", *direct, HERE / "calls.c", "tiny.o", "-o", "calls")
        plain, stubbed = map(float, run("./calls").split())
        rows.append([label, f"{plain:.2f}", f"{stubbed:.2f}", f"{stubbed / plain:.2f}"])
    print_table("One call", ["Function", "Direct, ns", "Through the stub, ns", "Ratio"], rows)


def build_time():
    """The compiles themselves are the same sources for the same tiers, one after another."""
    targets = [tier.target for tier in load_plan(WORK / "fleet.yaml").tiers]
    rows = []
    for compiler in COMPILERS:
        for source in (KERNELS, fetched("xxhash==3.5.0") / "deps/xxhash/xxhash.c"):
            compiles = " && ".join(
                shlex.join([compiler, "-O3", "-fPIC", *portable_flags(target), "-c", str(source)])
                for target in targets
            )
            commands = {
                "theirs": ["sh", "-c", compiles],
                "ours": dispatch_command(compiler, [source], "timed.o"),
            }
            theirs, ours = race(commands, rounds=2, cwd=WORK).values()
            ratios = ours.seconds / theirs.seconds, ours.cpu_seconds / theirs.cpu_seconds
            cells = theirs.seconds, ours.seconds, *ratios
            rows.append([f"{source.name}, {compiler}", *(f"{cell:.2f}" for cell in cells)])
    header = ["Source", "The compiles, s", "archflags dispatch, s", "Ratio", "Ratio of CPU time"]
    print_table(f"Build time for {len(targets)} tiers", header, rows)
