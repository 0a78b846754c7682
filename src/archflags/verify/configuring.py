"""Running a build so that whatever asks about this machine's CPU is told of another."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from archflags.fleet.model import Host
from archflags.isa.levels import Target
from archflags.verify.cpu import EmulatedCpu
from archflags.verify.launch import Command
from archflags.verify.parallel import in_processes
from archflags.verify.qemu import find_qemu
from archflags.verify.runs import run_emulated

_CPUID = b"\x0f\xa2"


def run_as_target(target: Target, words: Sequence[str], environ: Mapping[str, str]) -> int:
    """Every program reads the target's /proc/cpuinfo. Those that the build makes run under qemu.

    A configure script learns CPUID by compiling a program, so the tools can stay at native speed.
    """
    qemu, started = find_qemu(), time.time() - 1

    def runs_natively(path: str) -> bool:
        with suppress(OSError):
            # qemu cannot run all code for AVX-512, so there it only gets programs that may ask.
            return os.stat(path).st_ctime < started or (
                not target.features <= qemu.features and _CPUID not in Path(path).read_bytes()
            )
        return False

    host = Host(target.name, target.features, target.features, target.name)
    cpu = EmulatedCpu.of(host, qemu.features)
    command = Command(words, environ, math.inf, inherits_streams=True, runs_natively=runs_natively)
    [run] = in_processes([lambda: run_emulated(cpu, command, qemu)], jobs=1)
    return run.status
