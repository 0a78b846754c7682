"""One run for each distinct CPU of a fleet."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from archflags.fleet.model import Fleet, Host
from archflags.text import grouped
from archflags.verify.cpu import EmulatedCpu
from archflags.verify.launch import Command
from archflags.verify.outcome import Result, judge
from archflags.verify.parallel import in_processes
from archflags.verify.qemu import Qemu
from archflags.verify.shared_files import memory_file
from archflags.verify.supervisor import Emulation, Supervisor


def distinct_cpus(fleet: Fleet) -> list[list[Host]]:
    return list(grouped(fleet.hosts, lambda host: (host.features, host.identity)).values())


def run_as_each(
    groups: Sequence[Sequence[Host]], command: Command, qemu: Qemu, jobs: int
) -> list[Result]:
    tasks = [partial(_run_as, hosts[0], command, qemu) for hosts in groups]
    results = in_processes(tasks, jobs)
    return [result._replace(hosts=hosts) for result, hosts in zip(results, groups, strict=True)]


def _run_as(host: Host, command: Command, qemu: Qemu) -> Result:
    cpu = EmulatedCpu.of(host, qemu.features)
    cpuinfo = memory_file(cpu.cpuinfo(Path("/proc/cpuinfo").read_text()).encode())
    emulation = Emulation(qemu.path, cpu.option(qemu.features), qemu.layout, cpuinfo)
    run = Supervisor(command, emulation).run()
    return judge([host], cpu, run, Supervisor(command, None).run)
