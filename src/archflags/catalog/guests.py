"""The CPU models that hypervisors show: QEMU, libvirt, Proxmox, VMware EVC, Hyper-V, Rosetta 2."""

from __future__ import annotations

import re
from functools import cache

from archflags.catalog.architectures import OtherArchitectureError
from archflags.catalog.cpu import Cpu, Identity
from archflags.catalog.guest_options import split_options, with_options
from archflags.catalog.microarchs import changed, microarch
from archflags.catalog.spelling import expand_braces, squash
from archflags.errors import ArchflagsError, did_you_mean
from archflags.files import read_table
from archflags.isa.levels import LEVELS

_PASSTHROUGH = ("host", "hostpassthrough", "hostmodel", "passthrough", "max", "maximum")
_32_BIT = r"(486|pentium(2|3|pro)?|coreduo|n270|athlon|kvm32|qemu32)(v1)?|common32bitkvmprocessor"
_EVC = r"vmware|vsphere|evc|.*evc(mode)?$|(intel|amd).*generation$"
_BRAND_NOTES = r"ibrs(update)?|notsx|withibpb|nompx|noxsaves"
# What guests that show a model's string were seen without, though the model has it.
_UNCERTAIN = frozenset({"hle", "rtm", "tsxldtrk", "adx", "prfchw", "rdseed", "xsavec"})


@cache
def _rows() -> dict[str, list[str]]:
    """The rows of guests.txt under each squashed name, with that name as their first cell."""
    table = read_table(__file__, "data/guests.txt")
    return {squash(name): [name, *row[1:]] for row in table for name in expand_braces(row[0])}


@cache
def _model(key: str) -> Cpu:
    name, parent, changes, identity = _rows()[key]
    model = microarch(parent) if parent in LEVELS else _model(squash(parent))
    if changes != "-":
        model = changed(model, changes.split())
    if identity != "-":
        vendor, family, number = identity.split()
        model = model._replace(identity=Identity(vendor, int(family), int(number)))
    # Beneath Rosetta there is no x86-64 CPU to pass through.
    return model._replace(name=name, virtual="rosetta" not in name)


@cache
def _brands() -> list[list[str]]:
    return read_table(__file__, "data/guest_brands.txt")


def _find_brand(key: str) -> Cpu | None:
    key = re.sub(_BRAND_NOTES, "", key)
    for pattern, name in _brands():
        # The cheap test spares compiling the patterns for the many strings that are no guest's.
        if key[:8] == pattern[:8] and re.fullmatch(pattern, key):
            model = _model(squash(name))
            return model._replace(features=model.features - _UNCERTAIN)
    return None


def _find_model(name: str) -> Cpu | None:
    key = squash(re.sub(r"(?i)\((r|tm)\)|^(qemu|libvirt|kvm|proxmox)/(?!x86)", "", name))
    if re.match(_EVC, key):
        key = "evc" + re.sub(
            "vmware|vsphere|evc|mode|baseline|intel|amd|generation|gen(?!oa)", "", key
        )
    return _model(key) if key in _rows() else _find_brand(key)


def _with_options(model: Cpu, options: list[str]) -> Cpu:
    if not options:
        return model
    return model._replace(
        name=",".join([model.name, *options]),
        features=with_options(model.features, options),
        usual=with_options(model.usual, options),
    )


def guest_names() -> list[str]:
    return [row[0] for row in _rows().values()]


def find_guest(text: str) -> Cpu | None:
    """The guest model that the text can only mean, with its options applied."""
    name, options = split_options(text)
    model = _find_model(name)
    return _with_options(model, options) if model else None


def find_libvirt_model(name: str) -> Cpu | None:
    """The model to which libvirt adds a host's differences. Not yet `usable()`."""
    model, changes = _find_model(name), []
    for names, base, more in read_table(__file__, "data/libvirt_models.txt"):
        if name.startswith(tuple(names.split())):
            model = model if base == "QEMU" else microarch(base)
            changes += more.split()
    removed = {change[1:] for change in changes if change.startswith("-")}
    added = {change for change in changes if not change.startswith("-")}
    return model and model._replace(features=(model.features | added) - removed)


def guest_named(text: str) -> Cpu:
    """What `guest:` takes: also the short names of Proxmox and EVC, and any CPU's name."""
    name, options = split_options(text)
    if passes_through(text):
        raise ArchflagsError(
            f"guest {name!r} shows the CPU beneath it, which is not named",
            "Name that CPU with `cpu:`, or use a capture from inside the guest.",
        )
    if re.fullmatch(_32_BIT, squash(name)):
        raise ArchflagsError(
            f"guest model {name!r} is 32-bit, so it runs no x86-64 code",
            "Give the guest a 64-bit model, or leave it out of the fleet.",
        )
    is_evc = re.fullmatch(r"(?i)(intel|amd)-\S+|.*\bgeneration\b.*", name)
    model = _find_model(name) or _find_model(f"{'evc' if is_evc else 'proxmox'}-{name}")
    return _with_options(model or _hardware_as_guest(name), options)


def _hardware_as_guest(name: str) -> Cpu:
    from archflags.catalog.lookup import cpu_named

    try:
        return cpu_named(name)._replace(virtual=True)
    except OtherArchitectureError:
        raise
    except ArchflagsError:
        near = did_you_mean(name, guest_names())
        raise ArchflagsError(
            f"unknown guest model {name!r}",
            f"{near}A capture from inside the guest always works: see `archflags probe`.",
        ) from None


def passes_through(text: str) -> bool:
    """Whether the guest is shown its host's own CPU."""
    return squash(split_options(text)[0]) in _PASSTHROUGH


def apply_modifiers(cpu: Cpu, text: str) -> Cpu:
    """What a guest such as `host,-avx512f` sees of this CPU. No option can add to the hardware."""
    shown = _with_options(cpu, split_options(text)[1])
    usual = shown.usual & cpu.usual
    return cpu._replace(
        features=shown.features & cpu.features,
        usual=usual,
        virtual=cpu.virtual or usual != cpu.usual,
    )
