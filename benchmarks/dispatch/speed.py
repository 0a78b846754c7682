"""Speeds, each as a fraction of the native build's."""

import re
import shutil
from statistics import geometric_mean

from benchmarks.common import print_table
from benchmarks.dispatch.builds import (
    COMPILERS,
    HELD_BACK_KERNELS,
    HERE,
    KERNELS,
    PLAIN,
    WORK,
    fetched,
    kernel_names,
    library,
    run,
)

#: Bytes in each of a kernel's three buffers.
SIZES = {"in cache": 8 << 10, "out of cache": 48 << 20}
WAYS = ("lowest common", "target_clones", "archflags", "archflags -ffp-contract=fast")


def ratios(function, size, libraries, **environment):
    """The speed of each library but the last, against the last."""
    timed = run("./race", function, size, *libraries, **environment)
    *times, last = map(float, timed.split())
    return [last / time for time in times]


def shown(label, values):
    return [label, *(f"{value:.2f}" for value in values)]


def print_summarised(title, header, rows):
    """A table of ratios by name, with each column's geometric mean, worst and best."""
    columns = list(zip(*rows.values(), strict=True))
    summaries = {"geometric mean": geometric_mean, "worst": min, "best": max}
    below = [shown(f"**{name}**", map(summary, columns)) for name, summary in summaries.items()]
    print_table(title, header, [*(shown(*row) for row in rows.items()), *below])


def kernels(compiler):
    """Returns each way's ratios for all kernels, in cache."""
    every = []
    for label, source in {"chosen on": KERNELS, "unseen": HELD_BACK_KERNELS}.items():
        libraries = [library(compiler, way, source) for way in (*WAYS, "native")]
        for where, size in SIZES.items():
            rows = {name: ratios(name, size, libraries) for name in kernel_names(source)}
            title = f"Kernels {label}, against -march=native: {compiler} -O3, {where}"
            print_summarised(title, ["Kernel", *WAYS], rows)
            every += rows.values() if where == "in cache" else []
    return dict(zip(WAYS, zip(*every, strict=True), strict=True))


def _picked_on_hygon(compiler, *inputs):
    """The variant of one kernel that qemu sees run."""
    (WORK / "pick.c").write_text("long saxpy(void *, void *, void *, long);\n"
                                 "int main(void) { return saxpy(0, 0, 0, 0); }\n")  # fmt: skip
    run(compiler, "-static", "pick.c", *inputs, "-o", "pick", "-lm")
    run("sh", "-c", "qemu-x86_64 -cpu Dhyana -d in_asm -D pick.log ./pick 2>/dev/null")
    return re.findall(r"IN: (saxpy\.\S+)", (WORK / "pick.log").read_text())[-1]


def hygon():
    rows = []
    for compiler in COMPILERS:
        picks = ["needs qemu-user"] * 2
        if shutil.which("qemu-x86_64"):
            ours = f"{library(compiler, 'archflags', KERNELS)}.o"
            theirs = *PLAIN["target_clones"], KERNELS
            picks = [_picked_on_hygon(compiler, *theirs), _picked_on_hygon(compiler, ours)]
        # The default clone is the lowest common build's code.
        libraries = [library(compiler, way, KERNELS) for way in ("archflags", "lowest common")]
        capped = {"ARCHFLAGS_TIER": "x86-64-v3"}
        gains = [
            ratios(name, SIZES["in cache"], libraries, **capped)[0]
            for name in kernel_names(KERNELS)
        ]
        rows.append([compiler, *picks, f"{geometric_mean(gains):.2f}"])
    header = ["Compiler", "target_clones picks", "archflags picks", "Speed-up, timed here"]
    print_table("On Hygon (qemu's Dhyana), in cache", header, rows)


def real_library():
    folder = fetched("xxhash==3.5.0") / "deps/xxhash"
    sources = folder / "xxhash.c", HERE / "xxhash_calls.c"
    rows = []
    for compiler in COMPILERS:
        ways = "lowest common", "archflags", "native"
        built = [library(compiler, way, *sources) for way in ways]
        rows.append(shown(compiler, ratios("xxh3", 64 << 10, built)))
    title = "Unedited xxHash against -march=native: XXH3 of 64 KiB (target_clones needs edits)"
    print_table(title, ["Compiler", "lowest common", "archflags"], rows)
