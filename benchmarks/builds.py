"""What the launcher, `exec` and the CMake bridge add to a build. Arguments choose projects."""

import os
import sys

from archflags.launcher.environment import build_environment
from archflags.plan.resolve import load_plan
from benchmarks.build_projects import PROJECTS, Project
from benchmarks.build_trees import fresh_copy
from benchmarks.common import ARCHFLAGS, SCRIPTS, measure, print_table, race, workspace

FLEET = "hosts:\n- core2\n- Hygon C86 7285\n- icelake-server\n"
ROUNDS = 4
# One larger build joins the others. None sets -march, so the compilers do the same work both ways.
REAL = PROJECTS | {"zstd": Project("libzstd", "Make, C and assembly", "make zstd-release", "", "")}
# Meson finds ccache by itself, and before 1.20 Go comes with its standard library compiled.
UNCACHED = {"CCACHE_DISABLE": "1", "GOFLAGS": "-a"}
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


def real_build(project, folder, fleet):
    """The best clean build, configuring included, without and with `exec`."""
    command = ["sh", "-c", project.command]
    ways = {"plain": command, "exec": [ARCHFLAGS, "exec", fleet, "--", *command]}
    costs = {name: [] for name in ways}
    for _ in range(ROUNDS):
        for name, words in ways.items():
            source = fresh_copy(project, folder / "source")
            places = {"DESTDIR": f"{source}/installed", "GOCACHE": f"{source}/.go-cache"}
            costs[name].append(measure(words, cwd=source, env=os.environ | places | UNCACHED))
    return [min(own) for own in costs.values()]


def real_builds(folder, fleet):
    def row(name):
        plain, held = real_build(REAL[name], folder, fleet)
        ratios = held.seconds / plain.seconds, held.cpu_seconds / plain.cpu_seconds
        cells = plain.seconds, held.seconds - plain.seconds, *ratios
        return name, REAL[name].kind, *(f"{cell:.2f}" for cell in cells)

    header = "Project", "Kind", "Plain, s", "Added, s", "Times plain", "By CPU time"
    print_table("Real builds under `exec`", header, map(row, sys.argv[1:] or REAL))


def main():
    folder = workspace("builds")
    fleet = folder / "fleet.yaml"
    fleet.write_text(FLEET)
    for benchmark in (shim_cost, bridge_cost, tiny_build, real_builds):
        benchmark(folder, fleet)


if __name__ == "__main__":
    main()
