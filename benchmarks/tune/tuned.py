"""Tuned builds of held-back code, timed on other inputs than those that they were tuned on."""

import re
import shlex
import shutil
import subprocess
import sys

from benchmarks.common import ARCHFLAGS
from benchmarks.dispatch.builds import COMPILERS, HELD_BACK_KERNELS, HERE, kernel_names, prepare
from benchmarks.dispatch.speed import print_summarised, ratios
from benchmarks.tune import defaults
from benchmarks.tune.builds import compile_command, cpu_seconds, fleet_build, write_fleet
from benchmarks.tune.programs import DRIVERS, HELD_BACK, INPUTS, WORK, project, shell

OWN, OTHER = COMPILERS
WAYS = {"tuned": [], "tuned with both": ["--compiler", OTHER]}
#: Bytes in each buffer while tuning, and afterwards.
TUNED_ON, TIMED_ON = 8 << 10, 24 << 10
_KERNEL_NANOSECONDS = 15e6


def tuning_file(folder, way, command, bench, minutes):
    """Only this machine's tier is tuned, as no other is timed."""
    path = WORK / "built" / f"{folder.name}-{way.replace(' ', '-')}.yaml"
    if not path.exists():
        write_fleet(folder, baseline="{capture: here.txt}")
        options = "-o", path, "--bench", bench, "--minutes", minutes, *WAYS[way]
        subprocess.run(
            [ARCHFLAGS, "tune", "fleet.yaml", *options, "--", "sh", "-c", command],
            cwd=folder,
            stdout=sys.stderr,
        )
    if "- tier:" not in path.read_text():
        path.unlink()
        sys.exit("Run this on a quiet machine.")
    return path


def _kernel_project(kernels, name):
    """One source for each kernel, as `tune` chooses by source."""
    folder = WORK / "projects" / name
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(HERE / "kernel.h", folder)
    shutil.copy(DRIVERS / "kernels.c", folder / "main.c")
    for found in re.finditer(r"(?ms)^DEFINE\w*\((\w+).*?^}\n", kernels.read_text()):
        (folder / f"k_{found[1]}.c").write_text(f'#include "kernel.h"\n{found[0]}')
    return folder


def _dispatched(folder, label, level, tuning=None):
    write_fleet(folder, tuning=tuning)
    path = WORK / "built" / f"{folder.name}-{label.replace(' ', '-')}.so"
    shell(
        f"{ARCHFLAGS} dispatch fleet.yaml k_*.c -o all.o --compiler {OWN} -- {level} -fPIC", folder
    )
    shell(f"{OWN} -shared all.o -o {path} -lm && rm all.o", folder)
    return path


def kernels(source=HELD_BACK_KERNELS, level="-O3"):
    prepare()
    folder, names = _kernel_project(source, source.stem + level), kernel_names(source)
    native = WORK / "built" / f"{folder.name}-native.so"
    native.parent.mkdir(exist_ok=True)
    shell(f"{OWN} {level} -march=native -fPIC -shared k_*.c -o {native} -lm", folder)
    timer = WORK.parent / "dispatch" / "race"
    calls = {
        name: float(shell(f"{timer} {name} {TUNED_ON} {native}", folder).stdout) for name in names
    }
    runs = (f"RUN({n}, {TUNED_ON * round(_KERNEL_NANOSECONDS / ns)}L)\n" for n, ns in calls.items())
    (folder / "kernels.inc").write_text("".join(runs))
    command = f"ls *.c | xargs -n1 -P2 {OWN} {level} -fPIC -c && {OWN} *.o -o program -lm"
    libraries = [_dispatched(folder, "untuned", level)]
    for way in WAYS:
        tuning = tuning_file(folder, way, command, f"./program {TUNED_ON} 7", "4")
        libraries.append(_dispatched(folder, way, level, tuning))
    rows = {name: ratios(name, TIMED_ON, [*libraries, native]) for name in names}
    title = f"Unseen kernels through `dispatch`, against {OWN} {level} -march=native"
    print_summarised(title, ["Kernel", "untuned", *WAYS], rows)


def programs():
    rows = {}
    for name, program in HELD_BACK.items():
        if program.bench:
            folder, command = project(name, program), compile_command(OWN, program.sources)
            _, native, *built = defaults.builds(folder, OWN, program.sources)
            bench = (
                f'program=$PWD/program; cd {shlex.quote(str(INPUTS))}; "$program" {program.bench}'
            )
            for way in WAYS:
                tuning = tuning_file(folder, way, command, bench, "1.5")
                built.append(fleet_build(folder, way.replace(" ", "-"), command, tuning))
            theirs, *ours = cpu_seconds([native, *built], program.tasks[0])
            rows[name] = [theirs / seconds for seconds in ours]
    title = f"Unseen numeric programs through `build`, against {OWN} -march=native"
    print_summarised(title, ["Program", "untuned", *WAYS], rows)
