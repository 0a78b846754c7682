"""What a capture says of its CPU besides the flags.

lscpu translates its labels but not its values or their order, so those decide.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from archflags.catalog.cpu import Identity

_VENDORS = {"GenuineIntel", "AuthenticAMD", "HygonGenuine", "CentaurHauls", "Shanghai"}
_NAME_LABELS = {"model name", "machdep.cpu.brand_string"}
# As lscpu names them, and the BIOS vendor of QEMU.
_HYPERVISORS = {
    *("KVM", "QEMU", "Xen", "VMware", "Microsoft", "Parallels", "Oracle", "Innotek GmbH"),
    *("Windows Subsystem for Linux", "User-mode Linux"),
}
# How `uname -m` starts elsewhere.
_FOREIGN_MACHINES = (
    *("aarch64", "arm", "ARM64", "ppc", "powerpc", "s390", "riscv", "loongarch", "mips"),
    *("sparc", "parisc", "sw_64", "ia64", "alpha", "e2k"),
)
# Lines of other architectures: the label, and how its value may start.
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


class CpuFields(NamedTuple):
    identity: Identity
    #: For each different model name, the lines that it was wrapped into.
    names: list[tuple[str, ...]]
    hypervisor: bool
    #: The architecture, where it is not x86.
    foreign: str | None
    is_32_bit: bool


class _Field(NamedTuple):
    line: int
    label: str
    value: str


def cpu_fields(text: str) -> CpuFields:
    lines = [line.partition(":") for line in text.split("\n")]
    labels = [label.strip().lower() for label, _, _ in lines]
    values = [value.strip() for _, _, value in lines]
    identity = Identity()
    name_lines = [line for line, label in enumerate(labels) if label in _NAME_LABELS]
    for line in [line for line, value in enumerate(values) if value in _VENDORS]:
        following = _after_vendor(labels, values, line)
        identity = identity if identity.vendor else _identity(values[line], following)
        name_lines += [field.line for field in following if _may_be_a_name(field)][:1]
    names = [_wrapped_value(lines, line) for line in name_lines if values[line]]
    return CpuFields(
        identity,
        list({"".join(name).replace(" ", ""): name for name in names}.values()),
        "hypervisor vendor" in labels or not _HYPERVISORS.isdisjoint(values),
        _foreign(labels, values),
        not {"i386", "i586", "i686"}.isdisjoint(values),
    )


def _after_vendor(labels: list[str], values: list[str], vendor: int) -> list[_Field]:
    """The family, the model and its name, in an order that varies, less what the BIOS says."""
    nearby = range(vendor + 1, min(vendor + 20, len(labels)))
    lines = [line for line in nearby if values[line] and "bios" not in labels[line]]
    return [_Field(line, labels[line], values[line]) for line in lines[:3]]


def _may_be_a_name(field: _Field) -> bool:
    """CPUID holds 48 characters of it. Linux's flags have no capitals; sysctl's have a label."""
    _, label, value = field
    fits = len(value) <= 48 and " " in value and value[0].isalnum() and value.lower() != value
    return fits and "features" not in label


def _identity(vendor: str, following: list[_Field]) -> Identity:
    numbers = [int(value) for _, _, value in following if re.fullmatch("[0-9]{1,3}", value)]
    return Identity(vendor, numbers[0], numbers[1]) if len(numbers) > 1 else Identity(vendor)


def _wrapped_value(lines: list[tuple[str, str, str]], first: int) -> tuple[str, ...]:
    pieces = [lines[first][2].strip()]
    for text, colon, _ in lines[first + 1 : first + 20]:
        if colon or not text.strip() or len("".join(pieces) + text.strip()) > 64:
            break
        pieces.append(text.strip())
    return tuple(pieces)


def _foreign(labels: list[str], values: list[str]) -> str | None:
    names_x86_vendor = not _VENDORS.isdisjoint(values)
    for label, value in zip(labels, values, strict=True):
        if label in _FOREIGN_LINES and value.startswith(_FOREIGN_LINES[label][0]):
            return _FOREIGN_LINES[label][1]
        is_machine = value.startswith(_FOREIGN_MACHINES) and value.replace("_", "").isalnum()
        # Another label may be a translation, or may introduce a host named `alpha`.
        if is_machine and (label == "architecture" or not names_x86_vendor):
            return value
    return None
