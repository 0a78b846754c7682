"""A host from its capture: `archflags probe`, /proc/cpuinfo, lscpu, `lscpu -J` or sysctl."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from archflags.catalog.cpu import Cpu
from archflags.catalog.microarchs import shared_by
from archflags.errors import ArchflagsError
from archflags.files import MIB, read_bytes
from archflags.fleet.cpu_fields import CpuFields, cpu_fields
from archflags.fleet.flag_lists import FlagList, ends_in_flags, flag_lists
from archflags.fleet.model import Host
from archflags.fleet.plain_text import plain_text
from archflags.fleet.probe import read_probe_lines
from archflags.text import shortened

#: /proc/cpuinfo takes 2 KiB for each CPU, and Linux runs on at most 8,192.
SIZE_LIMIT = 32 * MIB

_CAPTURE_AGAIN = "Capture the host with `archflags probe` or `cat /proc/cpuinfo`."


def read_capture(path: Path) -> Host:
    """The host that a file describes, named after the file."""
    # A FIFO would block, and a device may never end.
    if not os.path.isfile(path) and os.path.exists(path):
        raise ArchflagsError("it is not a regular file", "Save the capture in a file.", path)
    try:
        return parse_capture(read_bytes(path, SIZE_LIMIT), path.stem)
    except ArchflagsError as error:
        raise error.at(path) from None


def parse_capture(data: bytes, name: str) -> Host:
    text, system, runtime, notes = read_probe_lines(plain_text(data))
    fields = cpu_fields(text)
    if fields.foreign:
        raise ArchflagsError(
            f"its architecture is {shortened(fields.foreign, 20)}, and archflags builds for "
            "x86-64 only",
            "Leave the host out of this fleet, and build for it separately.",
        )
    lists = flag_lists(text)
    host = _by_flags(fields, lists) if lists else _by_model_name(fields)
    if ends_in_flags(text):
        notes += ("its capture ends within the flags: if it is cut short, the host has more",)
    if fields.is_32_bit:
        notes += ("its CPU is 64-bit but its system is not, so it runs no x86-64 build as it is",)
    return host._replace(name=name, os=system, runtime=runtime, notes=host.notes + notes)


def _one_line(name: tuple[str, ...]) -> str:
    return shortened(" ".join(" ".join(name).split()), 200)


def _by_flags(fields: CpuFields, lists: list[FlagList]) -> Host:
    if len(fields.names) > len(lists):
        raise ArchflagsError(
            "it names several CPU models, and has flags for only some of them",
            f"Keep one file for each host. {_CAPTURE_AGAIN}",
        )
    different = {each.features for each in lists}
    features = frozenset.intersection(*different)
    differ = "its lists of flags differ, or one is cut short: only what all have counts"
    return Host(
        name="",
        features=features,
        usual=features,
        described=_one_line(fields.names[0]) if fields.names else "capture",
        identity=fields.identity,
        virtual=fields.hypervisor or any(each.hypervisor for each in lists),
        notes=(differ,) if len(different) > 1 else (),
    )


def _by_model_name(fields: CpuFields) -> Host:
    if not fields.names:
        raise ArchflagsError("it holds no x86-64 CPU flags and no model name", _CAPTURE_AGAIN)
    cpus = [] if fields.hypervisor else [cpu for name in fields.names for cpu in _readings(name)]
    if fields.hypervisor or any(cpu.virtual for cpu in cpus):
        raise ArchflagsError(
            "it has no flags and shows a hypervisor, which may hide features of the model",
            _CAPTURE_AGAIN,
        )
    cpu, described = shared_by(cpus), _one_line(fields.names[0])
    return Host(
        name="",
        features=cpu.features,
        usual=cpu.usual,
        described=described,
        identity=fields.identity if fields.identity.family else cpu.identity,
        notes=(f"its capture has no flags, so its model name decides: {described}",),
    )


@lru_cache(maxsize=1024)
def _readings(name: tuple[str, ...]) -> list[Cpu]:
    """What a model name may mean. If it was wrapped, a break may or may not stand for a space."""
    from archflags.catalog.lookup import cpu_named

    cpus = []
    for reading in ("".join(name), " ".join(name)):
        with suppress(ArchflagsError):
            cpus.append(cpu_named(reading))
    if not cpus:
        raise ArchflagsError(
            f"it has no flags, and its model name {_one_line(name)!r} is unknown", _CAPTURE_AGAIN
        )
    return cpus
