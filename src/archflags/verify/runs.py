"""One run for each distinct CPU of a fleet, each with the same standard input."""

from __future__ import annotations

import os
import select
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from archflags.errors import ArchflagsError
from archflags.files import MIB
from archflags.fleet.model import Fleet, Host
from archflags.isa.levels import Target
from archflags.runtime.selection import TELL_VERIFY
from archflags.text import grouped
from archflags.toolchain.ptrace import memory_file
from archflags.verify.cpu import EmulatedCpu
from archflags.verify.launch import Command
from archflags.verify.outcome import Result, judge
from archflags.verify.parallel import in_processes
from archflags.verify.qemu import Qemu
from archflags.verify.supervisor import Emulation, Run, Supervisor


def distinct_cpus(fleet: Fleet) -> list[list[Host]]:
    kinds = grouped(fleet.hosts, lambda host: (host.features, host.usual, host.identity))
    return list(kinds.values())


def run_as_each(
    groups: Sequence[Sequence[Host]], command: Command, qemu: Qemu, jobs: int
) -> list[Result]:
    tasks = [partial(_run_as, hosts[0], command, qemu) for hosts in groups]
    results = in_processes(tasks, jobs)
    return [result._replace(hosts=hosts) for result, hosts in zip(results, groups, strict=True)]


def run_emulated(cpu: EmulatedCpu, command: Command, qemu: Qemu) -> Run:
    """Run a command as this CPU. Call it through `in_processes`: it needs a process of its own."""
    cpuinfo = memory_file(cpu.cpuinfo(Path("/proc/cpuinfo").read_text()).encode())
    emulation = Emulation(qemu.path, cpu.option(qemu.features), qemu.offsets, cpuinfo)
    return Supervisor(command, emulation).run()


def _run_as(host: Host, command: Command, qemu: Qemu) -> Result:
    command = command._replace(environment={**command.environment, **TELL_VERIFY})

    def run_natively(cap: Target) -> Run:
        capped = command._replace(environment={**command.environment, "ARCHFLAGS_TIER": cap.name})
        run = Supervisor(capped, None).run()
        return run._replace(
            forced=[own for own in run.forced if own != f"ARCHFLAGS_TIER={cap.name}"]
        )

    cpu = EmulatedCpu.of(host, qemu.features)
    return judge([host], cpu, run_emulated(cpu, command, qemu), run_natively)


_LIMIT = 64 * MIB


def shared_input(timeout: float) -> str:
    """The path of a copy of our input. A terminal, or a pipe with nothing in it yet, is empty."""
    if os.isatty(0) or not _readable(0):
        return os.devnull
    deadline = time.monotonic() + timeout
    content = bytearray()
    while len(content) <= _LIMIT and _readable(max(0, deadline - time.monotonic())):
        if not (chunk := os.read(0, MIB)):
            return memory_file(bytes(content))
        content += chunk
    raise ArchflagsError(
        f"standard input did not end within {_LIMIT // MIB} MiB and the timeout",
        "Redirect it inside the command: sh -c 'COMMAND < FILE'.",
    )


def _readable(within: float) -> bool:
    return bool(select.select([0], [], [], within)[0])
