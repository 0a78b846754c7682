"""What really happens to each case: runs under qemu, kept between benchmark runs."""

import json
import os
import resource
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


TUNED, HELD_BACK, UNSEEN = "tuned on", "held back", "unseen"


def part_of(number):
    return TUNED if number % 3 else HELD_BACK


class Case(NamedTuple):
    name: str
    #: What is audited.
    path: Path
    #: A command that uses it.
    command: list[str]
    #: Whether the rules were tuned on it.
    part: str
    env: Mapping[str, str] = {}


def _root_for(cpu):
    """qemu looks here first. It would show the real /proc/cpuinfo, which Arrow believes."""
    flags = " ".join(FEATURES[name].linux for name in guest_named(cpu).features)
    cpuinfo = workspace(f"audit/roots/{cpu}/proc") / "cpuinfo"
    cpuinfo.write_text(f"processor\t: 0\nmodel name\t: {cpu}\nflags\t\t: {flags}\n")
    return cpuinfo.parents[1]


def _runs(case, *emulator):
    command = [*emulator, *case.command]
    result = subprocess.run(
        command,
        env={**os.environ, **case.env},
        cwd=workspace("audit"),
        capture_output=True,
        timeout=1800,
    )
    if result.returncode and not emulator:
        print(f"{case.name} is left out: {result.stderr.decode()[-300:]}", file=sys.stderr)
    return result.returncode == 0


def failing_cpus(case, *, needs_native_run=True):
    """The CPUs that the case fails on, or None if it does not even run on this machine.

    Each CPU has all that the one before has, so the first pass ends the search.
    """
    record = workspace("audit/truth") / f"{case.name}.json"
    if not record.exists():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if needs_native_run and not _runs(case):
            return None
        failing = []
        for cpu in CPUS:
            if _runs(case, "qemu-x86_64", "-cpu", cpu, "-L", _root_for(cpu)):
                break
            failing.append(cpu)
        record.write_text(json.dumps(failing))
    return json.loads(record.read_text())
