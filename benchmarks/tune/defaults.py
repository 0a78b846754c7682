"""Real programs through `archflags build`, against their own baseline and native builds."""

from benchmarks.dispatch.builds import COMPILERS
from benchmarks.dispatch.speed import print_summarised
from benchmarks.tune.builds import compile_command, cpu_seconds, fleet_build, plain_build
from benchmarks.tune.programs import CHOSEN_ON, HELD_BACK, project


def builds(folder, compiler, sources):
    """The baseline, the native build and the fleet's."""
    command = compile_command(compiler, sources)
    return [
        plain_build(folder, f"{compiler}-baseline", command),
        plain_build(folder, f"{compiler}-native", f"{command} -march=native"),
        fleet_build(folder, f"{compiler}-fleet", command),
    ]


def main():
    for compiler in COMPILERS:
        for title, programs in {"chosen on": CHOSEN_ON, "unseen": HELD_BACK}.items():
            rows = {}
            for name, program in programs.items():
                built = builds(project(name, program), compiler, program.sources)
                for task in program.tasks:
                    baseline, native, ours = cpu_seconds(built, task)
                    rows[f"{name} {task[:20]}"] = baseline / native, baseline / ours, native / ours
            header = "Task", "Native / baseline", "archflags / baseline", "archflags / native"
            print_summarised(f"Programs {title}, {compiler}", header, rows)
