"""One run for each distinct CPU of a fleet."""

from __future__ import annotations

import signal
from collections.abc import Sequence
from functools import partial
from pathlib import Path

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
from archflags.verify.untrapped import untrapped_pattern


def distinct_cpus(fleet: Fleet) -> list[list[Host]]:
    kinds = grouped(fleet.hosts, lambda host: (host.features, host.usual, host.identity))
    return list(kinds.values())


def run_as_each(
    groups: Sequence[Sequence[Host]], command: Command, qemu: Qemu, jobs: int
) -> list[Result]:
    tasks = [partial(_run_as, hosts[0], command, qemu) for hosts in groups]
    results = in_processes(tasks, jobs)
    return [result._replace(hosts=hosts) for result, hosts in zip(results, groups, strict=True)]


def _emulation(cpu: EmulatedCpu, qemu: Qemu) -> Emulation:
    cpuinfo = memory_file(cpu.cpuinfo(Path("/proc/cpuinfo").read_text()).encode())
    return Emulation(qemu.path, cpu.option(qemu.features), qemu.offsets, cpuinfo)


def run_emulated(cpu: EmulatedCpu, command: Command, qemu: Qemu) -> Run:
    """Run a command as this CPU. Call it through `in_processes`: it needs a process of its own."""
    return Supervisor(command, _emulation(cpu, qemu)).run()


def _run_and_look_for_untrapped(cpu: EmulatedCpu, command: Command, qemu: Qemu) -> Run:
    emulation = _emulation(cpu, qemu)._replace(untrapped=untrapped_pattern(cpu.features))
    run = Supervisor(command, emulation).run()
    if run.status or run.timed_out or run.fatal or not run.may_hide_a_fault:
        return run
    # A command need not succeed twice, so the second run's exit status does not count.
    second = Supervisor(command, emulation._replace(reads_blocks=True)).run()
    if second.fatal:
        return second._replace(status=-signal.SIGILL)
    return second if second.timed_out else run


def _run_as(host: Host, command: Command, qemu: Qemu) -> Result:
    command = command._replace(environment={**command.environment, **TELL_VERIFY})

    def run_natively(cap: Target) -> Run:
        capped = command._replace(environment={**command.environment, "ARCHFLAGS_TIER": cap.name})
        run = Supervisor(capped, None).run()
        return run._replace(
            forced=[own for own in run.forced if own != f"ARCHFLAGS_TIER={cap.name}"]
        )

    cpu = EmulatedCpu.of(host, qemu.features)
    return judge([host], cpu, _run_and_look_for_untrapped(cpu, command, qemu), run_natively)
