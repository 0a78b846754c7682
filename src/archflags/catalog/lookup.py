"""Any name of a CPU: a level, a microarchitecture, a guest model, a model string or an instance."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache

from archflags.catalog.architectures import OtherArchitectureError, architecture_of_product
from archflags.catalog.cpu import Cpu
from archflags.catalog.guests import find_guest, guest_names
from archflags.catalog.microarchs import find_microarch, microarch_names, shared_by
from archflags.catalog.models import LONGEST_NAME, find_model, models_near
from archflags.catalog.spelling import squash, words_of
from archflags.errors import ArchflagsError, did_you_mean
from archflags.isa.levels import level_of


@lru_cache(maxsize=4096)
def find_cpu(text: str) -> Cpu | None:
    """As `cpu_named`, but None in place of any error, and with no slow search for near names."""
    with suppress(ArchflagsError):
        return _known(text)
    return None


@lru_cache(maxsize=4096)
def cpu_named(text: str) -> Cpu:
    """What a name promises. A name is never guessed: an unknown one is an error."""
    if cpu := _known(text):
        return cpu
    raise _unknown(text.strip())


def _known(text: str) -> Cpu | None:
    if len(text) > LONGEST_NAME:
        raise ArchflagsError(
            f"{text[:40]!r}... is over {LONGEST_NAME} characters, too long for a CPU's name",
            "A list of flags goes under `flags:`, and a tool's whole output under `capture:`.",
        )
    name = text.strip()
    cpu = _microarch(name) or _guest(name) or find_model(name) or _server_code_name(name)
    if cpu := cpu or _model_with_code_name(name) or _by_numbers(name):
        return cpu
    if architecture := architecture_of_product(name):
        raise OtherArchitectureError(f"{name!r} is not an x86-64 CPU", architecture)
    return _instance(name)


def _microarch(name: str) -> Cpu | None:
    """`icelake-server` is GCC's. `Icelake-Server` may be QEMU's too, so it gets what both have."""
    cpu = find_microarch(name)
    guest = find_guest(name) if cpu and not name.islower() else None
    if cpu and guest and guest.name == name:
        return shared_by([cpu, guest])._replace(name=cpu.name, virtual=False)
    return cpu


def _guest(name: str) -> Cpu | None:
    """`core2duo` is QEMU's, and `Core 2 Duo` is Intel's."""
    guest = find_guest(name)
    if guest and " " in name and squash(name) == squash(guest.name):
        return find_model(name) or guest
    return guest


def _server_code_name(name: str) -> Cpu | None:
    """`Xeon Sapphire Rapids`. Other lines have cut-down parts, which the code name overstates."""
    return find_microarch("".join(word for word in words_of(name) if word not in ("xeon", "epyc")))


def _model_with_code_name(name: str) -> Cpu | None:
    """`Xeon E5-2650L (Sandy Bridge)`, or `AMD Rome 7742`. The code name can only lower a model."""
    words = words_of(name)
    for length in (3, 2, 1):
        for start in range(len(words) - length + 1):
            code_name = "".join(words[start : start + length])
            rest = " ".join(words[:start] + words[start + length :])
            core = find_microarch(f"{code_name}-sp") or find_microarch(code_name)
            if core and any(map(str.isdigit, rest)):
                model = find_model(rest) or (find_model(f"epyc {rest}") if "amd" in words else None)
                if model:
                    agree = level_of(model.features) <= level_of(core.features)
                    return model if agree else shared_by([model, core])
    return None


def _by_numbers(name: str) -> Cpu | None:
    from archflags.catalog.signatures import find_by_numbers

    return find_by_numbers(name)


def _instance(name: str) -> Cpu | None:
    """`aws/c5`, or a whole type such as `c5.large`. Most fleets need not load the clouds' names."""
    from archflags.catalog.instance_types import split_provider
    from archflags.catalog.instances import find_instance, instance_named

    provider, _ = split_provider(name)
    return instance_named(name) if provider else find_instance(name)


def _unknown(name: str) -> ArchflagsError:
    plain = " ".join(words_of(name))
    near = did_you_mean(plain, [*guest_names(), *microarch_names(), *models_near(name)])
    return ArchflagsError(
        f"unknown CPU {name!r}",
        f"{near}A capture of the host always works: see `archflags probe`.",
    )
