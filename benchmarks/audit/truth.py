"""What really happens to each case: runs under qemu, kept between benchmark runs."""

import json
import os
import resource
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from archflags.catalog.guests import guest_named
from archflags.isa.features import FEATURES
from benchmarks.common import workspace

#: qemu's models for levels 1, 2 and 3.
CPUS = ("core2duo", "Nehalem", "Haswell")


class Case(NamedTuple):
    name: str
    #: What is audited.
    path: Path
    #: A command that uses it.
    command: list[str]
    env: Mapping[str, str] = {}


def _root_for(cpu):
    """qemu looks here first. It would show the real /proc/cpuinfo, which Arrow believes."""
    flags = " ".join(FEATURES[name].linux for name in guest_named(cpu).features)
    cpuinfo = workspace(f"audit/roots/{cpu}/proc") / "cpuinfo"
    cpuinfo.write_text(f"processor\t: 0\nmodel name\t: {cpu}\nflags\t\t: {flags}\n")
    return cpuinfo.parents[1]


def _status(case, cpu=None):
    emulator = ["qemu-x86_64", "-cpu", cpu, "-L", _root_for(cpu)] if cpu else []
    command = [*emulator, *case.command]
    result = subprocess.run(
        command,
        # OPENBLAS_CORETYPE and its kin would override a library's own check of the CPU.
        env={"PATH": os.environ["PATH"], "HOME": str(workspace("audit")), **case.env},
        stdin=subprocess.DEVNULL,
        cwd=workspace("audit"),
        capture_output=True,
        timeout=600,
    )
    if result.returncode not in (0, -signal.SIGILL):
        said = result.stderr.decode(errors="replace")[-300:]
        print(f"{case.name} on {cpu or 'this machine'}: {said}", file=sys.stderr)
    return result.returncode


def failing_cpus(case):
    """The CPUs that the case fails on, or None if it is broken for some other reason.

    Each is tried, since a richer CPU can pass a check and then fail in the code behind it.
    """
    record = workspace("audit/truth") / f"{case.name}.json"
    fails = json.loads(record.read_text()) if record.exists() else {}
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if not fails and _status(case) not in (0, -signal.SIGILL):
        return None
    # qemu 7.2 faults falsely on a scalar FMA at the end of a page.
    sound = (0, -signal.SIGSEGV)
    fails |= {cpu: _status(case, cpu) not in sound for cpu in CPUS if cpu not in fails}
    record.write_text(json.dumps(fails))
    return [cpu for cpu in CPUS if fails[cpu]]
