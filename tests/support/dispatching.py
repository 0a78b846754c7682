"""Helpers for the tests of dispatched objects."""

import shutil

from support import ROOT, archflags, builder_has, fleet_file, need, qemu, run

PROGRAMS = ROOT / "tests" / "dispatch" / "programs"

FLEET = "hosts: [core2, nehalem, haswell, skylake-avx512]\n"
#: Two tiers are enough for most traps, and halve the compiles.
SMALL_FLEET = "hosts: [core2, haswell]\n"

#: The level that dispatched code must pick on each CPU, in a fleet with all four.
LEVEL_ON = {
    "core2duo": 1,
    "Nehalem": 2,
    "Haswell": 3,
    "Dhyana": 3,
    "Haswell,-fma": 2,
    "Haswell,-xsave": 2,
    "Haswell,-movbe": 2,
    "Haswell,-popcnt": 1,
    "Haswell,vendor=CentaurHauls,family=7,model=91": 3,
    "Haswell,family=19,model=250": 3,
}

LEVEL_H = (PROGRAMS / "level.h").read_text()


def level_here():
    return 4 if builder_has("avx512vl") else 3 if builder_has("avx2") else 2


def copy_program(name, folder):
    shutil.copytree(PROGRAMS / name, folder, dirs_exist_ok=True)
    shutil.copy(PROGRAMS / "level.h", folder)
    return folder


def dispatch(
    folder,
    *sources,
    flags=("-O2",),
    fleet=SMALL_FLEET,
    compiler="gcc",
    out="out.o",
    options=(),
    **more,
):
    """Run `archflags dispatch` in a folder."""
    need(compiler.split()[0])
    command = "dispatch", fleet_file(folder, fleet), *sources, "-o", out, "--compiler", compiler
    return archflags(*command, *options, "--", *flags, cwd=folder, **more)


def link(folder, *arguments, compiler="gcc", out="program"):
    run(need(compiler), *arguments, "-o", out, cwd=folder)
    return folder / out


def output_on(cpu, *command, **options):
    result = qemu(cpu, *command, **options)
    assert result.returncode == 0, (cpu, result.returncode, result.stdout, result.stderr)
    return result.stdout.strip()


def symbols(path):
    """nm's letter for each name."""
    lines = run("nm", path).stdout.splitlines()
    return {line.split()[-1]: line.split()[-2] for line in lines}
