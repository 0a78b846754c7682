"""A host from its capture: `archflags probe`, /proc/cpuinfo, lscpu, or another tool's text."""

from __future__ import annotations

from pathlib import Path

from archflags.catalog.architectures import OtherArchitectureError
from archflags.errors import ArchflagsError
from archflags.files import MIB
from archflags.fleet.cpu_fields import CpuFields, cpu_fields, one_line
from archflags.fleet.flag_lists import FlagList, ends_in_flags, flag_lists
from archflags.fleet.model import Host
from archflags.fleet.plain_text import plain_text, read_saved
from archflags.fleet.probe import CAPTURE_AGAIN, FIRST_LABEL, read_probe_lines
from archflags.isa.features import Features

#: /proc/cpuinfo takes 2 KiB for each CPU, and Linux runs on at most 8,192.
SIZE_LIMIT = 32 * MIB

# QEMU's core2duo and phenom show the names of these real parts.
_BORROWED_BY_QEMU = ("T7700", "9550")


def read_capture(path: Path) -> Host:
    """The host that a file describes, named after the file."""
    try:
        return parse_capture(read_saved(path, SIZE_LIMIT), path.stem)
    except ArchflagsError as error:
        raise error.at(path) from None


def parse_capture(data: bytes, name: str) -> Host:
    text, system, runtime, notes = read_probe_lines(plain_text(data))
    fields = cpu_fields(text)
    lists = flag_lists(text)
    if fields.foreign and (lists or fields.identity.vendor):
        raise ArchflagsError(
            f"it describes both {fields.foreign} and x86-64", "Keep one file for each host."
        )
    if fields.foreign:
        raise OtherArchitectureError(f"its architecture is {fields.foreign}", fields.foreign)
    if any(each.complete for each in lists):
        host = _by_flags(fields, lists)
    else:
        from archflags.fleet.incomplete import host_without_complete_list

        host = host_without_complete_list(
            text, fields, lists, is_probe=FIRST_LABEL.encode() in data
        )
    if host.masked and fields.names:
        host = host._replace(hardware=_hardware(host.described))
    if ends_in_flags(text):
        notes += ("its capture ends within the flags: if it is cut short, the host has more",)
    if fields.is_32_bit:
        notes += ("its CPU is 64-bit but its system is not, so it runs no x86-64 build as it is",)
    return host._replace(name=name, os=system, runtime=runtime, notes=host.notes + notes)


def _by_flags(fields: CpuFields, lists: list[FlagList]) -> Host:
    if len(fields.names) > len(lists):
        raise ArchflagsError(
            "it names several CPU models, and has flags for only some of them",
            f"Keep one file for each host. {CAPTURE_AGAIN}",
        )
    different = {each.features for each in lists}
    features = frozenset.intersection(*different)
    differ = "its lists of flags differ, or one is cut short: only what all have counts"
    return Host(
        name="",
        features=features,
        usual=features,
        described=one_line(fields.names[0]) if fields.names else "capture",
        identity=fields.identity,
        virtual=fields.hypervisor or any(each.hypervisor for each in lists),
        notes=(differ,) if len(different) > 1 else (),
    )


def _hardware(name: str) -> Features | None:
    """The CPU beneath a guest that shows its true name: an old one leaves nothing to unmask."""
    from archflags.catalog.lookup import find_cpu

    cpu = find_cpu(name)
    is_true_name = not any(part in name for part in _BORROWED_BY_QEMU)
    return cpu.usual if cpu and is_true_name and not cpu.virtual else None
