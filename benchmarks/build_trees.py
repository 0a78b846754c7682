"""`archflags build` on real projects, beside their native builds and a glibc-hwcaps layout.

Names on the command line choose projects. Builds are kept: delete their folder to time them again.
"""

import json
import os
import random
import shlex
import shutil
import subprocess
import sys
import sysconfig
import time
from functools import partial
from pathlib import Path

from benchmarks.build_projects import PROJECTS
from benchmarks.common import ARCHFLAGS, measure, print_table, workspace
from benchmarks.debian import debian_source

FLEET = "hosts: [skylake-avx512, Hygon C86 7285, {guest: core2duo}]\n"
TIERS = ("x86-64", "x86-64-v3", "x86-64-v4")
DRIVERS = Path(__file__).with_name("build_drivers")
ROUNDS, STARTS = 9, 300
QUANTIZE = """[package]
name = "quantize"
version = "1.0.0"
edition = "2021"
[dependencies]
color_quant = { path = ".." }
"""


def inputs():
    folder = workspace("build_trees/data")
    if not (folder / "row").exists():
        sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
        (folder / "text").write_bytes(b"".join(map(Path.read_bytes, sources)) * 3)
        chance, lines = random.Random(1), []
        for _ in range(2000):
            values = [chance.gauss(0, 1 + column % 40) for column in range(300)]
            cells = (f"{column}:{value:.3f}" for column, value in enumerate(values, 1))
            lines.append(f"{int(sum(values) > chance.gauss(0, 40))} {' '.join(cells)}\n")
        (folder / "rows").write_text("".join(lines))
        (folder / "row").write_text("0 1:1\n1 1:2\n")
    return folder


def fresh_copy(project, folder):
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(debian_source(project.package), folder, symlinks=True)
    if project.package == "rust-color-quant":
        (folder / "quantize/src").mkdir(parents=True)
        (folder / "quantize/Cargo.toml").write_text(QUANTIZE)
        shutil.copy(DRIVERS / "quantize.rs", folder / "quantize/src/main.rs")
    return folder


def flags_for(march):
    """What a user sets for a plain build."""
    compilers = {"CC": "gcc", "CXX": "g++", "FC": "gfortran", "F77": "gfortran"}
    here = "v4" if "avx512vl" in Path("/proc/cpuinfo").read_text() else "v3"
    return {name: f"{program} -march={march}" for name, program in compilers.items()} | {
        "RUSTFLAGS": f"-Ctarget-cpu={march}",
        "GOAMD64": {"native": here, "x86-64": "v1"}.get(march, march[-2:]),
    }


def build(project, work, kind):
    """Build into work/kind, unless that was done. Returns the build's CPU seconds."""
    out, record = work / kind, work / f"{kind}.json"
    if not record.exists():
        source = fresh_copy(project, work / "source")
        command = ["sh", "-c", project.command]
        environ = os.environ | {"GOCACHE": str(source.with_name("go-cache"))}
        for stale in (out, environ["GOCACHE"]):
            shutil.rmtree(stale, ignore_errors=True)
        if kind == "tree":
            (work / "fleet.yaml").write_text(FLEET)
            takes = (f"--take={path}" for path in project.take)
            command = [ARCHFLAGS, "build", work / "fleet.yaml", "-o", out, *takes, "--", *command]
        else:
            environ |= flags_for(kind) | {"DESTDIR": str(out)}
        # On one core, since jobs side by side slow each other down and so use more CPU time.
        one_core = partial(os.sched_setaffinity, 0, [min(os.sched_getaffinity(0))])
        cost = measure(command, cwd=source, env=environ, preexec_fn=one_core)
        out.mkdir(exist_ok=True)
        for path in project.take if kind != "tree" else ():
            shutil.copy(source / path, out)
        record.write_text(json.dumps(cost.cpu_seconds))
    return json.loads(record.read_text())


def lay_out_hwcaps(work):
    """The baseline's tree, with the other tiers' plain libraries where glibc looks for them."""
    out = work / "hwcaps"
    if not out.exists():
        shutil.copytree(work / TIERS[0], out, symlinks=True)
        for tier in TIERS[1:]:
            if (work / tier / "usr/lib").exists():
                place = out / "usr/lib/glibc-hwcaps" / tier
                shutil.copytree(work / tier / "usr/lib", place, symlinks=True)


def commands(project, work, template, kinds):
    """For each kind of build, the command's words and its environment."""
    if project.driver:
        source, *flags = project.driver.format(out=work / "tree").split()
        linking = [f"-L{work}/tree/usr/lib", *flags]
        subprocess.run(["cc", "-O2", DRIVERS / source, "-o", work / "driver", *linking], check=True)
    return {
        kind: (
            shlex.split(template.format(out=work / kind, data=inputs(), driver=work / "driver")),
            os.environ | {"LD_LIBRARY_PATH": str(work / kind / "usr/lib")},
        )
        for kind in kinds
    }


def start_seconds(words, environ):
    silent = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
    began = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(words[0], words, environ, file_actions=silent), 0)
    assert status == 0, words
    return time.perf_counter() - began


def in_turns(runs, rounds, timer):
    times = {kind: [] for kind in runs}
    for _ in range(rounds):
        for kind, (words, environ) in runs.items():
            times[kind].append(timer(words, environ))
    return times


def row(name, project):
    work = workspace(f"build_trees/{project.package}")
    # A plain build that runs its own code cannot be made without AVX-512. The v3 one counts twice.
    plain_tiers = (*TIERS[:2], TIERS[1]) if project.has_generators else TIERS
    costs = {kind: build(project, work, kind) for kind in ("tree", "native", *plain_tiers)}
    lay_out_hwcaps(work)
    runs = commands(project, work, project.work, ("native", "tree", "hwcaps", TIERS[0]))
    times = in_turns(runs, ROUNDS, lambda words, env: measure(words, env=env).cpu_seconds)
    native, *others = map(min, times.values())
    runs = commands(project, work, project.start, ("native", "tree", "hwcaps"))
    plain, *starts = map(min, in_turns(runs, STARTS, start_seconds).values())
    summed = sum(costs[tier] for tier in plain_tiers)
    return [
        name,
        project.kind,
        *(f"{native / seconds:.2f}" for seconds in others),
        *(f"{1000 * (seconds - plain):+.2f} ms" for seconds in starts),
        f"{costs['tree'] / summed:.2f} of {summed:.0f} s",
    ]


def main():
    rows = (row(name, PROJECTS[name]) for name in sys.argv[1:] or PROJECTS)
    header = ["Project", "Kind", "Tree", "hwcaps", "Baseline"]
    header += ["Tree's start", "hwcaps' start", "Build CPU"]
    print_table("Speed as a share of the native build's, and what it costs", header, rows)


if __name__ == "__main__":
    main()
