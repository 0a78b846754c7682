"""What each kind of evidence says of a host, and how kinds combine.

Results are cached, so that a large fleet costs little more than its few kinds of host.
"""

from __future__ import annotations

from contextlib import suppress
from functools import cache

from archflags.catalog.cpu import Cpu, Identity
from archflags.catalog.lookup import cpu_named
from archflags.errors import ArchflagsError
from archflags.fleet.model import Host
from archflags.isa.features import Features, in_table_order, usable
from archflags.text import some

_usable = cache(usable)


def _named(cpu: Cpu, text: str) -> Host:
    text = " ".join(text.split())
    return Host(text, cpu.features, cpu.usual, text, identity=cpu.identity, virtual=cpu.virtual)


@cache
def of_cpu(text: str) -> Host:
    return _named(cpu_named(text), text)


@cache
def of_instance(text: str) -> Host:
    from archflags.catalog.instances import instance_named

    # Its hypervisor is not the user's to change.
    return _named(instance_named(text), text)._replace(virtual=False)


@cache
def of_guest(text: str, hardware: Host | None) -> Host:
    """A guest shows its model's features, but none that the CPU beneath it lacks."""
    from archflags.catalog import guests

    if hardware and guests.passes_through(text):
        beneath = Cpu(hardware.name, hardware.features, hardware.usual, hardware.identity)
        model = guests.apply_modifiers(beneath, text)
    else:
        model = guests.guest_named(text)
    host = _named(model, text)._replace(described=f"guest {text}", virtual=True)
    if hardware is None:
        return host
    return shared(host, hardware)._replace(
        described=f"guest {text} on {hardware.described}", hardware=hardware.features
    )


@cache
def of_flags(line: str) -> Host:
    from archflags.fleet.flags import features_in

    listed = features_in(line)
    features = _usable(listed)
    notes = []
    if idle := in_table_order(listed - features):
        notes.append(f"its flags lack what {some(idle)} would need, so that does not count")
    return Host(
        "", features, features, "flags", virtual="hypervisor" in line.lower(), notes=tuple(notes)
    )


def labelled(host: Host, cpu: str) -> Host:
    """A host whose flags were seen. Its CPU's name only adds to the description."""
    with suppress(ArchflagsError):
        named = of_cpu(cpu)
        identity = named.identity if host.identity == Identity() else host.identity
        host = host._replace(identity=identity, hardware=None if named.virtual else named.features)
    return host._replace(name=host.name or cpu, described=f"{cpu}, by its flags")


def shared(first: Host, second: Host) -> Host:
    """Evidence of one rank: only what both show is certain."""
    return first._replace(
        features=_usable(first.features & second.features),
        usual=_usable(first.usual & second.usual),
    )


def without(host: Host, removed: Features) -> Host:
    return host._replace(
        features=_usable(host.features - removed),
        usual=_usable(host.usual - removed),
        hardware=host.hardware and _usable(host.hardware - removed),
        described=f"{host.described} without {some(in_table_order(removed), 3)}"
        if removed
        else host.described,
    )
