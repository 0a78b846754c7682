"""What a capture says of its CPU besides the flags.

lscpu translates its labels but not its values or their order, so those decide.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from archflags.catalog.architectures import other_architecture
from archflags.catalog.cpu import Identity
from archflags.text import shortened

_VENDORS = {"GenuineIntel", "AuthenticAMD", "HygonGenuine", "CentaurHauls", "Shanghai"}
_NAME_LABELS = {"model name", "machdep.cpu.brand_string"}
# As lscpu names them, and the BIOS vendor of QEMU.
_HYPERVISORS = {
    *("KVM", "QEMU", "Xen", "VMware", "Microsoft", "Parallels", "Oracle", "Innotek GmbH"),
    *("Windows Subsystem for Linux", "User-mode Linux"),
}
_32_BIT = {"i386", "i586", "i686"}
_SIGNS_OF_X86 = r"(?i)sse2|\b(x86|amd64|intel|amd)\b|x86_64"
# Lines of other architectures: the label, and how its value may start.
_FOREIGN_LINES = {
    "cpu implementer": (("",), "aarch64"),
    "features": (("fp asimd", "half thumb", "swp half"), "aarch64"),
    "flags": (("fp asimd", "half thumb", "swp half"), "aarch64"),
    "machdep.cpu.brand_string": (("Apple ",), "aarch64"),
    "vendor_id": (("IBM/S390",), "s390x"),
    "cpu": (("POWER", "PPC"), "ppc64le"),
    "isa": (("rv",), "riscv64"),
    "cpu family": (("Loongson",), "loongarch64"),
    "cpu model": (("MIPS", "Loongson", "ICT "), "mips"),
}


class CpuFields(NamedTuple):
    identity: Identity
    #: For each different model name, the lines that it was wrapped into.
    names: list[tuple[str, ...]]
    hypervisor: bool
    #: The architecture, where it is not x86.
    foreign: str | None
    is_32_bit: bool
    #: Its layout has flags, so if it shows none, it was cut.
    expects_flags: bool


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
        _foreign(labels, values, text),
        not _32_BIT.isdisjoint(values),
        _expects_flags(labels, values),
    )


def one_line(name: tuple[str, ...]) -> str:
    return shortened(" ".join(" ".join(name).split()), 200)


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


def _foreign(labels: list[str], values: list[str], text: str) -> str | None:
    # Another label may be a translation, or may introduce a host named `arm64`.
    any_label = _VENDORS.isdisjoint(values) and not re.search(_SIGNS_OF_X86, text)
    for label, value in zip(labels, values, strict=True):
        is_machine = label == "architecture" or (any_label and not value[1:].isdigit())
        if is_machine and value not in _32_BIT and (architecture := other_architecture(value)):
            return architecture
    for label, value in zip(labels, values, strict=True):
        if label in _FOREIGN_LINES and value.startswith(_FOREIGN_LINES[label][0]):
            return _FOREIGN_LINES[label][1]
    return None


def _expects_flags(labels: list[str], values: list[str]) -> bool:
    """Old lscpu prints no flags, but a whole one goes on to where it names a hypervisor."""
    is_cpuinfo = "vendor_id" in labels or ("processor", "0") in zip(labels, values, strict=True)
    is_lscpu = "Little Endian" in values or "32-bit, 64-bit" in values
    goes_on = "VT-x" in values or "AMD-V" in values or any("l1d" in label for label in labels)
    is_new = any("bits physical" in value for value in values)
    return is_cpuinfo or (is_lscpu and (is_new or not goes_on))
