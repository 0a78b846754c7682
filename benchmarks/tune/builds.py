"""Building a program plainly and with `archflags build`, and timing the builds."""

import shlex
import shutil
from pathlib import Path

from benchmarks.common import ARCHFLAGS, measure
from benchmarks.tune.programs import INPUTS, WORK, shell

ROUNDS = 11


def compile_command(compiler, sources):
    return f"{compiler} -w {sources} -o program -lm"


def plain_build(folder, label, command) -> Path:
    path = WORK / "built" / f"{folder.name}-{label}"
    if not path.exists():
        shell(command, folder)
        path.parent.mkdir(exist_ok=True)
        shutil.move(folder / "program", path)
    return path


def write_fleet(folder, baseline="core2", tuning=None):
    (folder / "here.txt").write_text(Path("/proc/cpuinfo").read_text())
    named = f"dispatch: {{tuning: {tuning}}}\n" if tuning else ""
    (folder / "fleet.yaml").write_text(f"hosts: [{baseline}, {{capture: here.txt}}]\n{named}")


def fleet_build(folder, label, command, tuning=None) -> Path:
    """The program that picks its tier, for a fleet of a Core 2 and this machine."""
    tree = WORK / "built" / f"{folder.name}-{label}"
    if not tree.exists():
        write_fleet(folder, tuning=tuning)
        options = f"-o {tree} --take program -- sh -c {shlex.quote(command)}"
        shell(f"{ARCHFLAGS} build fleet.yaml {options}", folder)
    return tree / "program"


def cpu_seconds(programs, task):
    """Each program's best CPU time. They take turns."""
    rounds = [
        [measure([program, *task.split()], cwd=INPUTS).cpu_seconds for program in programs]
        for _ in range(ROUNDS)
    ]
    return list(map(min, zip(*rounds, strict=True)))
