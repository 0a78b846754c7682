"""Running a build so that whatever asks about this machine's CPU is told of the baseline's."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from archflags.fleet.model import Host
from archflags.isa.levels import Target
from archflags.verify.cpu import EmulatedCpu
from archflags.verify.launch import Command
from archflags.verify.parallel import in_processes
from archflags.verify.qemu import find_qemu
from archflags.verify.runs import emulation_of
from archflags.verify.supervisor import Supervisor


def run_as_baseline(baseline: Target, words: Sequence[str], environ: Mapping[str, str]) -> int:
    """Every program reads the baseline's /proc/cpuinfo. Those that the build makes run under qemu.

    A configure script learns CPUID by compiling a program, so the tools can stay at native speed.
    """
    qemu, started = find_qemu(), time.time() - 1

    def is_tool(path: str) -> bool:
        with suppress(OSError):
            return os.stat(path).st_ctime < started
        return False

    host = Host(baseline.name, baseline.features, baseline.features, baseline.name)
    emulation = emulation_of(EmulatedCpu.of(host, qemu.features), qemu)
    command = Command(words, environ, math.inf, inherits_streams=True, runs_natively=is_tool)
    [run] = in_processes([Supervisor(command, emulation).run], jobs=1)
    return run.status
