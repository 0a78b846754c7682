"""What the launcher, `exec` and the CMake bridge add to a build."""

import os
import subprocess
import sys
import tarfile

from archflags.launcher.environment import build_environment
from archflags.plan.resolve import load_plan
from benchmarks.common import ARCHFLAGS, SCRIPTS, measure, print_table, race, workspace

FLEET = "hosts:\n- core2\n- Hygon C86 7285\n- icelake-server\n"
# It answers queries as GCC does and compiles nothing, so that only the shim is timed.
IDLE_COMPILER = '#!/bin/sh\n[ "$1" = -E ] || [ "$2" = -E ] && exec /usr/bin/gcc "$@"\nexit 0\n'


def milliseconds(seconds):
    return f"{seconds * 1000:.1f}"


def shim_cost(folder, fleet):
    idle = folder / "idle" / "gcc"
    idle.parent.mkdir(exist_ok=True)
    idle.write_text(IDLE_COMPILER)
    idle.chmod(0o755)
    variables = build_environment(load_plan(fleet), environ={**os.environ, "CC": str(idle)})
    rows = []
    for count in (30, 100, 1000, 10000):
        words = [*(f"-I/include/{n}" for n in range(count)), "-O2", "-march=native", "-c", "a.c"]
        commands = {"plain": [idle, *words], "shim": [variables["CC"], *words]}
        best = race(commands, rounds=20, env={**os.environ, **variables})
        rows.append((count, milliseconds(best["shim"].seconds - best["plain"].seconds)))
    print_table("The shim, replacing -march=native", ("Arguments", "Added ms"), rows)


def bridge_cost(folder, fleet):
    bridge = [sys.executable, "-m", "archflags.build", "module", fleet, folder / "m.cmake"]
    best = race(
        {
            "archspec cpu": [SCRIPTS / "archspec", "cpu"],
            "CMake bridge": bridge,
            "archflags exec -- true": [ARCHFLAGS, "exec", fleet, "--", "true"],
        }
    )
    peer = best["archspec cpu"].seconds
    rows = [(name, milliseconds(c.seconds), f"{c.seconds / peer:.2f}") for name, c in best.items()]
    print_table("Start-up", ("Command", "ms", "Times archspec"), rows)


def tiny_build(folder, fleet):
    """The check's fixed cost, which is mostly that of loading numpy."""
    (folder / "tiny").mkdir(exist_ok=True)
    (folder / "tiny/a.c").write_text("int main(void) { return 0; }")
    build = ["gcc", "a.c"]
    best = race(
        {"plain": build, "exec": [ARCHFLAGS, "exec", fleet, "--", *build]}, cwd=folder / "tiny"
    )
    rows = [(name, milliseconds(cost.seconds)) for name, cost in best.items()]
    print_table("One empty program, compiled and checked", ("Build", "ms"), rows)


def real_build(folder, fleet):
    """Brotli's C library: some thirty short compiles, by CMake and Ninja."""
    source = folder / "Brotli-1.1.0"
    if not source.exists():
        fetch = ["download", "-q", "--no-deps", "--no-binary", "brotli", "brotli==1.1.0"]
        subprocess.run([sys.executable, "-m", "pip", *fetch, "-d", folder], check=True)
        with tarfile.open(next(folder.glob("[Bb]rotli*.tar.gz"))) as sdist:
            sdist.extractall(folder, filter="data")
    (source / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(brotli C)\n"
        "file(GLOB sources c/common/*.c c/dec/*.c c/enc/*.c)\n"
        "include_directories(c/include)\nadd_library(brotli SHARED ${sources})\n"
    )
    # Both get the same flags in the end, so the compiler does the same work.
    ways = {"plain": ([], "x86-64"), "exec": ([ARCHFLAGS, "exec", fleet, "--"], "native")}
    builds = {}
    for name, (prefix, march) in ways.items():
        options = ["-S", source, "-B", folder / name, f"-DCMAKE_C_FLAGS=-O2 -march={march}"]
        measure([*prefix, "cmake", "--fresh", "-G", "Ninja", *options])
        builds[name] = [*prefix, "cmake", "--build", folder / name, "--clean-first", "-j1"]
    best = race(builds, rounds=3, cwd=source)
    rows = [
        (name, f"{cost.seconds:.2f}", f"{cost.seconds / best['plain'].seconds:.3f}")
        for name, cost in best.items()
    ]
    print_table("Building Brotli 1.1.0 at -O2, one job", ("Build", "Seconds", "Times plain"), rows)


def main():
    folder = workspace("builds")
    fleet = folder / "fleet.yaml"
    fleet.write_text(FLEET)
    for benchmark in (shim_cost, bridge_cost, tiny_build, real_build):
        benchmark(folder, fleet)


if __name__ == "__main__":
    main()
