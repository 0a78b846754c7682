"""What a capture says of its CPU besides the flags.

lscpu translates its labels but not its values or their order, so those decide.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from archflags.catalog.cpu import Identity

_VENDORS = (
    "GenuineIntel",
    "AuthenticAMD",
    "HygonGenuine",
    "CentaurHauls",
    "Shanghai",
    "VirtualApple",
)
_NAME_LABELS = ("model name", "machdep.cpu.brand_string")
# As util-linux's lscpu-virt.c names them, and the BIOS vendor of QEMU.
_HYPERVISORS = {
    *("KVM", "QEMU", "Xen", "VMware", "Microsoft", "Parallels", "Oracle", "Innotek GmbH"),
    *("Windows Subsystem for Linux", "User-mode Linux"),
}
_FOREIGN_MACHINE = (
    r"(?i)(aarch64|arm|ppc|powerpc|s390|riscv|loongarch|mips|sparc|parisc|sw_64|ia64|alpha|e2k)\w*"
)
# Lines that only another architecture's /proc/cpuinfo or sysctl has: the label, how its value starts.
_FOREIGN_LINES = {
    "cpu implementer": (("",), "Arm"),
    "features": (("fp asimd", "half thumb", "swp half"), "Arm"),
    "flags": (("fp asimd", "half thumb", "swp half"), "Arm"),
    "machdep.cpu.brand_string": (("Apple ",), "Arm"),
    "vendor_id": (("IBM/S390",), "s390x"),
    "cpu": (("POWER", "PPC"), "POWER"),
    "isa": (("rv",), "RISC-V"),
    "cpu family": (("Loongson",), "LoongArch"),
    "cpu model": (("MIPS", "Loongson", "ICT "), "MIPS"),
}


class Field(NamedTuple):
    label: str
    #: More than one where it was wrapped.
    lines: list[str]


class CpuFields(NamedTuple):
    identity: Identity
    #: For each different model name, the lines that it was wrapped into.
    names: list[tuple[str, ...]]
    hypervisor: bool
    #: The architecture, where it is not x86.
    foreign: str | None
    #: The kernel is a 32-bit one.
    narrow: bool


def _fields(text: str) -> list[Field]:
    fields = [Field("", [""])]
    for line in text.split("\n"):
        label, colon, value = line.partition(":")
        if colon:
            fields.append(Field(label.strip().lower(), [value.strip()]))
        else:
            fields[-1].lines.append(line.strip())
    return fields


def _foreign(fields: list[Field]) -> str | None:
    for index, (label, (value, *_)) in enumerate(fields):
        if label in _FOREIGN_LINES and value.startswith(_FOREIGN_LINES[label][0]):
            return _FOREIGN_LINES[label][1]
        is_early = index < 5 or label == "architecture"
        if is_early and re.fullmatch(_FOREIGN_MACHINE, value) and "name" not in label:
            return value
    return None


def cpu_fields(text: str) -> CpuFields:
    # lscpu puts what the BIOS says between the CPU's own fields.
    everything = _fields(text)
    fields = [field for field in everything if "bios" not in field.label]
    values = [field.lines[0] for field in fields]
    names = [field.lines for field in fields if field.label in _NAME_LABELS]
    identity = Identity()
    for index in [index for index, value in enumerate(values) if value in _VENDORS]:
        # The family, the model and its name follow the vendor, in an order that varies.
        following = fields[index + 1 : index + 4]
        if identity.vendor is None:
            identity = _identity(values[index], following)
        names += [field.lines for field in following if _may_be_a_name(field)][:1]
    wrapped = (tuple(lines[: [*lines, ""].index("")]) for lines in names)
    distinct = {"".join("".join(lines).split()): lines for lines in wrapped if lines}
    return CpuFields(
        identity,
        list(distinct.values()),
        any(lines[0] in _HYPERVISORS or "hypervisor" in label for label, lines in everything),
        _foreign(fields),
        not {"i386", "i586", "i686"}.isdisjoint(values),
    )


def _may_be_a_name(field: Field) -> bool:
    """CPUID holds 48 characters of it. Linux's flags have no capitals, and sysctl's have a label."""
    value = field.lines[0]
    fits = len(value) <= 48 and " " in value and value.lower() != value
    return fits and "features" not in field.label


def _identity(vendor: str, following: list[Field]) -> Identity:
    numbers = [int(lines[0]) for _, lines in following if re.fullmatch("[0-9]{1,3}", lines[0])]
    return Identity(vendor, *numbers[:2]) if len(numbers) > 1 else Identity(vendor)
