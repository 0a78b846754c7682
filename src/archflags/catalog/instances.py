"""What the instance families of AWS, Google Cloud, Azure and Alibaba Cloud promise."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from archflags.catalog.architectures import OtherArchitectureError
from archflags.catalog.cpu import Cpu
from archflags.catalog.instance_types import (
    CLOUDS,
    family_of_type,
    possible_families,
    split_provider,
)
from archflags.catalog.microarchs import changed, microarch, shared_by
from archflags.catalog.spelling import expand_braces, squash
from archflags.errors import ArchflagsError, did_you_mean
from archflags.files import read_table
from archflags.isa.levels import level_of


class _Family(NamedTuple):
    """One family of instances.txt, which explains the columns."""

    name: str
    cpus: list[str]
    hidden: list[str]


@cache
def _families() -> dict[str, dict[str, _Family]]:
    """By provider, then by squashed name."""
    families: dict[str, dict[str, _Family]] = {}
    for provider, names, cpus, hidden in read_table(__file__, "data/instances.txt"):
        masked = [] if hidden == "-" else hidden.split()
        if names == "*":
            families[provider], always_masked = {}, masked
            continue
        for name in expand_braces(names):
            family = _Family(f"{provider}/{name}", cpus.split(), always_masked + masked)
            families[provider][squash(name)] = family
    return families


def instance_names() -> list[str]:
    return [family.name for known in _families().values() for family in known.values()]


def _shared(name: str, cpus: list[Cpu]) -> Cpu:
    return shared_by(cpus)._replace(name=name, usual=cpus[-1].usual)


def _promise(family: _Family, text: str) -> Cpu:
    if family.cpus == ["arm"]:
        raise OtherArchitectureError(
            f"instance {text!r} has an Arm CPU, and archflags builds for x86-64 only", "aarch64"
        )
    cpu = _shared(family.name, [microarch(name) for name in family.cpus])
    return changed(cpu, [f"-{name}" for name in family.hidden])


def _look_up(provider: str, keys: Sequence[str | None]) -> _Family | None:
    known = _families()[provider]
    return next((known[key] for key in keys if key in known), None)


def _candidates(text: str, *, bare_families: bool) -> list[_Family]:
    named, name = split_provider(text)
    if named:
        found = [_look_up(named, possible_families(named, name))]
    else:
        types = {provider: family_of_type(provider, name) for provider in CLOUDS}
        found = [_look_up(provider, [key]) for provider, key in types.items() if key]
        if bare_families and not found:
            found = [_look_up(each, possible_families(each, name)) for each in CLOUDS]
    return [family for family in found if family]


def find_instance(text: str) -> Cpu | None:
    """The instance that the text can only mean: it has a provider, or is a whole type.

    A bare `i3` or `m3` is far more often a CPU than a family. An Arm instance is an error.
    """
    found = _candidates(text, bare_families=False)
    return _promise(found[0], text) if found else None


def instance_named(text: str) -> Cpu:
    """What `instance:` takes. A family of several clouds needs one named if the level varies."""
    found = _candidates(text, bare_families=True)
    if not found:
        raise ArchflagsError(
            f"unknown instance {text!r}",
            f"{_near_names(text)}archflags knows the families of aws, gcp, azure and alibaba. "
            "For any other, use a capture: see `archflags probe`.",
        )
    if len(found) == 1:
        return _promise(found[0], text)
    cpus = [_promise(family, text) for family in found if family.cpus != ["arm"]]
    if len(cpus) < len(found) or len({level_of(cpu.features) for cpu in cpus}) > 1:
        raise ArchflagsError(
            f"instance {text!r} is a family of several clouds",
            f"Write {' or '.join(family.name for family in found)}.",
        )
    return _shared(" or ".join(cpu.name for cpu in cpus), cpus)


def _near_names(text: str) -> str:
    named, name = split_provider(text)
    for provider in [named] if named else CLOUDS:
        if family := family_of_type(provider, name):
            return did_you_mean(f"{provider}/{family}", instance_names())
    return did_you_mean(text, instance_names())
