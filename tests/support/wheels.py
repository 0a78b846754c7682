"""Fleet wheels for tests: fused from tiny builds, installed, and imported on several CPUs."""

import sys
import sysconfig
import zipfile
from pathlib import Path

from archflags.isa.levels import Target
from archflags.plan.flags import portable_flags
from archflags.tiers.builder import Build
from archflags.wheel.make import pack_builds
from support import archflags, builder_has, fleet_file, qemu, run, write

FLEET = "hosts: [{cpu: Hygon C86 7285}, {name: old, guest: core2duo}]\n"
WHEEL = "Wheel-Version: 1.0\nGenerator: test\nRoot-Is-Purelib: false\nTag: py3-none-linux_x86_64\n"
METADATA = {
    "demo-1.dist-info/WHEEL": WHEEL,
    "demo-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: demo\nVersion: 1\n",
}
SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")

#: C for the level that a file is compiled for, and the level that this machine picks of FLEET.
LEVEL = "#ifdef __AVX2__\n#define LEVEL 3\n#else\n#define LEVEL 1\n#endif\n"
HERE = 3 if builder_has("avx2") else 1


def module(name, value="LEVEL", before=""):
    """C for a multi-phase extension, whose `value()` gives an expression."""
    return f"""{LEVEL}#include <Python.h>
    {before}
    static PyObject *value(PyObject *self, PyObject *none) {{ return PyLong_FromLong({value}); }}
    static PyMethodDef methods[] = {{{{"value", value, METH_NOARGS, NULL}}, {{NULL}}}};
    static PyModuleDef definition = {{PyModuleDef_HEAD_INIT, "{name}", "Its doc.", 0, methods}};
    PyMODINIT_FUNC PyInit_{name}(void) {{ return PyModuleDef_Init(&definition); }}
    """


def build_tiers(folder, sources, script, files=None, tiers=("x86-64-v3", "x86-64"), cc="gcc"):
    """Run a shell script in a wheel's root for each tier. It has $CC, $SO, $S and $EXT."""
    write(folder / "sources", sources)
    builds = []
    for number, target in enumerate(map(Target.parse, tiers)):
        root = write(folder / f"tier-{number}", METADATA | (files or {}))
        compiler = " ".join([cc, "-g", *portable_flags(target)])
        shared = f"{compiler} -shared -fPIC -I{sysconfig.get_path('include')}"
        variables = {"CC": compiler, "SO": shared, "S": folder / "sources", "EXT": SUFFIX}
        run("sh", "-ec", script, cwd=root, env=variables | {"TIER": target.name})
        members = {str(p.relative_to(root)): p for p in root.rglob("*") if p.is_file()}
        builds.append(Build(target, members, (root,)))
    return builds


def fused(folder, sources, script, files=None, cc="gcc", **options):
    builds = build_tiers(folder, sources, script, files, cc=cc, **options)
    wheel = folder / "demo-1-py3-none-linux_x86_64.whl"
    pack_builds(builds, [cc], folder, wheel)
    return wheel


def members(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return archive.namelist()


def tier_files(wheel):
    return [name for name in members(wheel) if name.endswith(".tier")]


class Site:
    """A wheel installed by uv, for a Python that sees nothing else: not archflags either."""

    def __init__(self, wheel):
        self.folder = wheel.with_name("site packages")
        install = ["pip", "install", "-q", "--no-deps", "--no-cache", "--python", sys.executable]
        run("uv", *install, "--target", self.folder, wheel)

    def attempt(self, code, cpu=None, **variables):
        command = [sys.executable, "-S", "-c", code]
        options = {"env": {"PYTHONPATH": self.folder, **variables}, "cwd": "/"}
        return qemu(cpu, *command, **options) if cpu else run(*command, check=False, **options)

    def output(self, code, cpu=None, **variables):
        done = self.attempt(code, cpu, **variables)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()


def wheel_of(project, output, *options, fleet=FLEET, **run_options):
    """Run the command, with the packages that are installed here."""
    fleet = fleet_file(output.parent, fleet)
    done = archflags(
        "wheel", fleet, project, "-o", output, "--no-isolation", *options, **run_options
    )
    return Path(done.stdout.strip())
