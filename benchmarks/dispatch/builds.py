"""The fleet, the sources, and the four ways to build them."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
from functools import cache
from pathlib import Path

from benchmarks.common import ARCHFLAGS, workspace

HERE = Path(__file__).parent
WORK = workspace("dispatch")
KERNELS, HELD_BACK_KERNELS = HERE / "kernels.c", HERE / "held_back.c"
COMPILERS = ["gcc", "clang-19" if shutil.which("clang-19") else "clang"]

_CLONES = '"default", "arch=x86-64-v2", "arch=x86-64-v3", "arch=x86-64-v4"'
PLAIN = {
    "lowest common": ["-march=x86-64"],
    "target_clones": ["-march=x86-64", f"-DKERNEL=__attribute__((target_clones({_CLONES})))"],
    "native": ["-march=native"],
}


def run(*command, **environment):
    options = {"cwd": WORK, "env": {**os.environ, **environment}, "text": True}
    return subprocess.check_output(list(map(str, command)), **options)


def kernel_names(source):
    return re.findall(r"(?m)^DEFINE\w*\((\w+)", source.read_text())


def prepare():
    """Write the fleet and build the timer. Returns this processor's name."""
    cpuinfo = Path("/proc/cpuinfo").read_text()
    (WORK / "here.txt").write_text(cpuinfo)
    hosts = "guest: core2duo", "Hygon C86 7285", "skylake-avx512", "icelake-server"
    lines = [f"  - {host}\n" for host in (*hosts, "capture: here.txt")]
    (WORK / "fleet.yaml").write_text("".join(["hosts:\n", *lines]))
    run("gcc", "-O2", HERE / "race.c", "-o", "race", "-ldl")
    return re.search(r"model name\s*: (.*)", cpuinfo)[1]


def dispatch_command(compiler, sources, output, *flags):
    options = "-o", output, "--compiler", compiler, "--", "-O3", "-fPIC", *flags
    return [ARCHFLAGS, "dispatch", "fleet.yaml", *sources, *options]


@cache
def library(compiler, way, *sources):
    """A shared library. The way is one of PLAIN, or `archflags` and any flags."""
    path = WORK / re.sub(r"\W", "_", f"{sources[0].parent.name}-{sources[0].stem}-{compiler}-{way}")
    flags = ["-O3", "-fPIC", f"-I{sources[0].parent}"]
    if way in PLAIN:
        run(compiler, *flags, *PLAIN[way], *sources, "-shared", "-o", path, "-lm")
    else:
        run(*dispatch_command(compiler, sources, f"{path}.o", *flags, *way.split()[1:]))
        run(compiler, f"{path}.o", "-shared", "-o", path, "-lm")
    return path


def fetched(requirement):
    """The folder of an unpacked source distribution."""
    name = requirement.replace("==", "-")
    if not (WORK / name).exists():
        only_source = "--no-binary", requirement.partition("==")[0]
        run(sys.executable, "-m", "pip", "download", "-q", "--no-deps", *only_source, requirement)
        with tarfile.open(WORK / f"{name}.tar.gz") as archive:
            archive.extractall(WORK, filter="data")
    return WORK / name
