"""A host as qemu will show it: through CPUID, and in /proc/cpuinfo."""

from __future__ import annotations

import re
from typing import NamedTuple

from archflags.fleet.model import Host
from archflags.isa.features import FEATURES, Features

_INTEL, _AMD = "GenuineIntel", "AuthenticAMD"
#: Flags in /proc/cpuinfo that are outside the feature table and true of every x86-64 CPU.
_COMMON_FLAGS = (
    "fpu de pse tsc msr pae mce cx8 apic sep mtrr pge mca cmov pat clflush syscall nx lm"
)


class EmulatedCpu(NamedTuple):
    features: Features
    vendor: str
    family: int
    model: int
    name: str

    @classmethod
    def of(cls, host: Host, available: Features) -> EmulatedCpu:
        vendor = host.identity.vendor or (_AMD if "sse4a" in host.features else _INTEL)
        family = host.identity.family or _likely_family(vendor, host.features)
        # Users' text goes into qemu's option, where a comma would start another property.
        name = re.sub(r"[^\w ()@.:/+-]", " ", host.described, flags=re.ASCII)[:48]
        # No part has model 0 in family 6, so no library's table takes an unknown one for another.
        return cls(host.features & available, vendor, family, host.identity.model or 0, name)

    def option(self, available: Features) -> str:
        """The value of -cpu. Asking for more than is `available` would make qemu print warnings."""
        switches = {FEATURES[name].qemu: name in self.features for name in sorted(available)}
        switches.update(dict.fromkeys(self._untabled_flags(), True))
        properties = {
            # CPUID has 12 characters for it: Zhaoxin's is "  Shanghai  ".
            "vendor": re.sub(r"\W", " ", self.vendor, flags=re.ASCII).center(12)[:12],
            "family": self.family,
            "model": self.model,
            "model-id": self.name,
            **{name: "on" if on else "off" for name, on in switches.items()},
        }
        return ",".join(["qemu64", *(f"{name}={value}" for name, value in properties.items())])

    def cpuinfo(self, real: str) -> str:
        """This machine's /proc/cpuinfo, with each processor turned into this one."""
        named = [feature.linux for feature in FEATURES.values() if feature.name in self.features]
        fields = {
            "vendor_id": self.vendor,
            "cpu family": self.family,
            "model": self.model,
            "model name": self.name,
            "flags": " ".join([_COMMON_FLAGS, *self._untabled_flags(), *named]),
        }
        return re.sub(
            rf"(?m)^({'|'.join(fields)})(\s*): .*",
            lambda line: f"{line[1]}{line[2]}: {fields[line[1]]}",
            real,
        )

    def _untabled_flags(self) -> list[str]:
        """Fleets don't record RDTSCP, which has no -m flag. It came with these, or before."""
        return ["rdtscp"] if self.features & {"sse4.2", "sse4a"} else []


def _likely_family(vendor: str, features: Features) -> int:
    """Libraries take AMD's family to imply features, so it has to suit them."""
    if vendor == "HygonGenuine":
        return 24
    if vendor != _AMD:
        return 6
    signs = {"vaes": 25, "avx2": 23, "avx": 21, "sse4a": 16}
    return next((family for sign, family in signs.items() if sign in features), 15)
