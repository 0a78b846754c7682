"""Host records, which any source of hosts can yield, and the host that each one describes.

Results are cached, so that a large fleet costs little more than its few kinds of host.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple, TypeVar

from archflags.catalog import guests
from archflags.catalog.architectures import OtherArchitectureError
from archflags.catalog.cpu import Cpu, Identity
from archflags.catalog.lookup import cpu_named, find_cpu
from archflags.errors import ArchflagsError
from archflags.fleet.model import Host, SetAside
from archflags.isa.features import Features, in_table_order, usable
from archflags.isa.levels import LEVELS, V2, Level
from archflags.text import shortened_list

T = TypeVar("T")

_usable = cache(usable)


class HostRecord(NamedTuple):
    """What a source says of one host, before any name in it is looked up."""

    #: None names the host after its capture or its CPU.
    name: str | None = None
    cpu: str | None = None
    instance: str | None = None
    guest: str | None = None
    flags: str | None = None
    #: What its capture shows.
    capture: Host | None = None
    without: Features = frozenset()
    count: int = 1  # type: ignore[assignment]
    os: str | None = None
    #: The line of each field in the source, for errors.
    lines: Mapping[str, int] = {}
    #: Set where the source says that it is not x86-64.
    architecture: str | None = None
    #: A scheduler's words for it, some of which may name its CPU.
    site_words: tuple[str, ...] = ()
    #: Whatever else the source calls it by, for `names:` to match.
    labels: tuple[str, ...] = ()
    #: Why the source does not tell its CPU.
    doubt: str | None = None


def placed(record: HostRecord) -> Host | SetAside:
    """The host that a record describes, or the fact that it is of another architecture."""
    name = record.name or record.cpu or record.instance or record.guest or "host"
    try:
        if record.architecture:
            return SetAside(name, record.architecture, record.count)
        return _host_of(record)
    except OtherArchitectureError as error:
        return SetAside(name, error.architecture, record.count)


def _host_of(record: HostRecord) -> Host:
    host = _by_flags(record) or _by_names(record)
    host = host._replace(name=record.name or host.name, count=record.count)
    if record.without:
        host = _without(host, record.without)
    if record.os:
        system, needed = _meaning(record, "os", _system)
        if host.level < needed:
            raise ArchflagsError(
                f"{system} needs {needed}, but {host.name} ({host.described}) is {host.level}",
                "It cannot start there. Correct `os` or the CPU"
                + (", or pass the host's CPU through." if host.virtual else "."),
                line=record.lines.get("os"),
            )
        host = host._replace(os=system)
    return host


def _meaning(record: HostRecord, field: str, look_up: Callable[[str], T]) -> T:
    """What a field's text means. An error gains the field's line."""
    try:
        return look_up(getattr(record, field))
    except ArchflagsError as error:
        error.line = record.lines.get(field)
        raise


def _by_flags(record: HostRecord) -> Host | None:
    """The host as its capture and its flags show it. These outrank every name."""
    pasted = _meaning(record, "flags", _of_flags) if record.flags else None
    host = (
        _shared(record.capture, pasted) if record.capture and pasted else record.capture or pasted
    )
    label = record.cpu or record.instance
    return _labelled(host, label) if host and label else host


def _by_names(record: HostRecord) -> Host:
    fields = {"cpu": _of_cpu, "instance": _of_instance}
    named, foreign = [], []
    for key in fields:
        try:
            named += [_meaning(record, key, fields[key])] if getattr(record, key) else []
        except OtherArchitectureError as error:
            foreign.append(error)
    if foreign and named:
        raise ArchflagsError(
            f"{foreign[0].cause}, but {named[0].described} is x86-64",
            "Correct `cpu` or `instance`.",
            line=foreign[0].line,
        )
    # An x86-64 guest on other hardware is emulated, as under Rosetta, and does run the build.
    if foreign and (not record.guest or guests.passes_through(record.guest)):
        raise foreign[0]
    hardware = _shared(*named) if len(named) == 2 else next(iter(named), None)
    if hardware is None or record.guest:
        return _meaning(record, "guest", lambda text: _of_guest(text, hardware))
    return hardware


@cache
def _system(text: str) -> tuple[str, Level]:
    from archflags.catalog.systems import system_named

    system = system_named(text)
    return system.name, system.level


def named_host(cpu: Cpu, text: str) -> Host:
    text = " ".join(text.split())
    return Host(text, cpu.features, cpu.usual, text, identity=cpu.identity, virtual=cpu.virtual)


@cache
def _of_cpu(text: str) -> Host:
    return named_host(cpu_named(text), text)


@cache
def _of_instance(text: str) -> Host:
    from archflags.catalog.instances import instance_named

    # Its hypervisor is not the user's to change.
    return named_host(instance_named(text), text)._replace(virtual=False)


@cache
def _of_guest(text: str, hardware: Host | None) -> Host:
    """A guest shows its model's features, but none that the CPU beneath it lacks."""
    if hardware and guests.passes_through(text):
        beneath = Cpu(hardware.name, hardware.features, hardware.usual, hardware.identity)
        model = guests.apply_modifiers(beneath, text)
    else:
        model = guests.guest_named(text)
    host = named_host(model, text)._replace(described=f"guest {text}", virtual=True)
    if hardware is None:
        return host
    return _shared(host, hardware)._replace(
        described=f"guest {text} on {hardware.described}", hardware=hardware.features
    )


@cache
def _of_flags(line: str) -> Host:
    from archflags.fleet.flags import features_in

    listed = features_in(line)
    features = _usable(listed)
    notes = []
    if idle := in_table_order(listed - features):
        notes.append(
            f"its flags lack what {shortened_list(idle)} would need, so that does not count"
        )
    elif "sse4.2" in features and (lacking := in_table_order(LEVELS[V2] - features)):
        notes.append(f"its flags may be partial: they have sse4.2, but no {', '.join(lacking)}")
    return Host(
        "", features, features, "flags", virtual="hypervisor" in line.lower(), notes=tuple(notes)
    )


def _labelled(host: Host, cpu: str) -> Host:
    """A host whose flags were seen. Its CPU's name only adds to the description."""
    if named := find_cpu(cpu):
        identity = named.identity if host.identity == Identity() else host.identity
        host = host._replace(identity=identity, hardware=None if named.virtual else named.features)
    return host._replace(name=host.name or cpu, described=f"{cpu}, by its flags")


def _shared(first: Host, second: Host) -> Host:
    """Intersect two equally trusted descriptions of a host."""
    return first._replace(
        features=_usable(first.features & second.features),
        usual=_usable(first.usual & second.usual),
    )


def _without(host: Host, removed: Features) -> Host:
    return host._replace(
        features=_usable(host.features - removed),
        usual=_usable(host.usual - removed),
        hardware=host.hardware and _usable(host.hardware - removed),
        described=f"{host.described} without {shortened_list(in_table_order(removed), 3)}",
    )
