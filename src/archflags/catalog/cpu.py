"""What the catalog answers when it is asked about a name."""

from __future__ import annotations

from typing import NamedTuple

from archflags.isa.features import Features


class Identity(NamedTuple):
    """How a CPU introduces itself through CPUID, as far as that is known."""

    vendor: str | None = None
    family: int | None = None
    model: int | None = None


class Cpu(NamedTuple):
    #: What the name was taken to mean, for reports: `icelake-server`, `kvm64`.
    name: str
    #: What every part with the name has. Already `usable()`.
    features: Features
    #: What such a part usually has: a superset, for dispatch tiers only. Already `usable()`.
    usual: Features
    identity: Identity = Identity()
    #: The name is a hypervisor's model, so the hardware beneath it may have more.
    virtual: bool = False
