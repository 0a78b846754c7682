"""Any name of a CPU: a level, a microarchitecture, a hypervisor's model or a model string."""

from __future__ import annotations

from archflags.catalog.cpu import Cpu
from archflags.catalog.microarchs import find_microarch, microarch_names
from archflags.catalog.models import find_model
from archflags.errors import ArchflagsError, did_you_mean


def cpu_named(text: str) -> Cpu:
    cpu = find_microarch(text) or find_model(text)
    if cpu is None:
        from archflags.catalog.guests import find_guest

        cpu = find_guest(text)
    if cpu is None:
        near = did_you_mean(text, microarch_names())
        raise ArchflagsError(f"unknown CPU {text!r}", f"{near}Or give a capture of the host.")
    return cpu
