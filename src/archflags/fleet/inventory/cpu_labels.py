"""A node's CPU from the labels of KubeVirt and of node-feature-discovery.

By default, discovery leaves out flags that v2 and v3 need. Those are taken from the CPU's model,
and only as far as the flags that it does show bear the model out.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache

from archflags.catalog.cpu import Identity
from archflags.catalog.guests import guest_named
from archflags.catalog.instances import instance_named
from archflags.catalog.signatures import Signature, find_signature
from archflags.errors import ArchflagsError
from archflags.fleet.flags import features_of
from archflags.fleet.model import Host
from archflags.isa.features import Features, usable
from archflags.isa.levels import LEVELS, V1, V2, V3, Level, find_level, level_of

_DISCOVERY = "feature.node.kubernetes.io/"
_KUBEVIRT = ".node.kubevirt.io/"
_PREFIXES = (
    *(f"{_DISCOVERY}cpu-cpuid.", f"{_DISCOVERY}cpuid-"),
    *(f"{kind}{_KUBEVIRT}" for kind in ("cpu-feature", "host-model-required-features")),
    f"cpu-model{_KUBEVIRT}",
)
_SPELLINGS = {"sse4": "sse4.1", "clmul": "pclmul"}
# Discovery's default attributeBlacklist, less RDRAND and RDSEED, which guests often lack.
_OMITTED = frozenset(
    {"sse3", "ssse3", "sse4.1", "sse4.2", "popcnt", "cx16", "pclmul", "f16c", "lzcnt"}
    | {"bmi", "bmi2"}
)
# Old versions know none of these, nor the flags after them, which every CPU has.
_LATER = frozenset({"movbe", "sahf", "xsave"})
_SIGNS_OF_LATER = {"movbe", "lahf", "xsave", "x87", "cmpxchg8", "fxsr"}
_VECTORS = frozenset({"avx", "avx2", "fma"})


def host_by_labels(labels: Mapping[str, str], instance: str | None) -> Host | None:
    """None if no label is about the CPU, and an error if they do not tell enough."""
    keys = frozenset(
        k for k, value in labels.items() if k.startswith(_PREFIXES) and value == "true"
    )
    model = (
        labels.get(f"{_DISCOVERY}cpu-model.{key}", "") for key in ("vendor_id", "family", "id")
    )
    return _host(keys, *model, instance) if keys else None


@lru_cache(maxsize=1024)
def _host(
    keys: frozenset[str], vendor: str, family: str, model: str, instance: str | None
) -> Host | None:
    new, old, own, required, guests = (
        {key[len(prefix) :].lower() for key in keys if key.startswith(prefix)}
        for prefix in _PREFIXES
    )
    flags = new | old
    shown = features_of([_SPELLINGS.get(flag, flag) for flag in flags])
    shown = shown.union(*(LEVELS[level] for flag in flags if (level := find_level(flag))))
    has_numbers = all(re.fullmatch("[0-9]{1,3}", number) for number in (family, model))
    signature = find_signature(vendor, int(family), int(model)) if has_numbers else None
    numbers = f"{vendor} family {family} model {model}" if has_numbers else ""
    host = Host(
        name="",
        features=usable(shown),
        usual=usable(shown),
        described=numbers or instance or "node-feature-discovery labels",
        identity=signature.typical.identity if signature else Identity(),
        virtual="hypervisor" in flags and not instance,
    )
    if own:
        features = usable(shown | _by_kubevirt(own | required, guests))
        return host._replace(features=features, usual=features, described="KubeVirt labels")
    if not flags:
        return None
    # From version 0.19 the level is a label, and a site may have emptied the blacklist.
    if "x86_64_v1" in flags or {"sse2", "cmov"} <= flags:
        return host
    if instance and not signature:
        least = instance_named(instance)
        signature, numbers = Signature(least._replace(features=least.usual), least), ""
    if not signature:
        why = f"{numbers} is unknown" if numbers else "no label gives the model"
        raise ArchflagsError(f"node-feature-discovery omits flags such as POPCNT, and {why}")
    features = _completed(shown, flags, signature, host.described)
    note = (
        "node-feature-discovery omits flags such as POPCNT and BMI2, so they are inferred from "
        f"{numbers or instance}, which the flags shown agree with"
    )
    return host._replace(features=features, usual=features, notes=(note,))


def _by_kubevirt(flags: set[str], guests: set[str]) -> Features:
    features = features_of(flags)
    # Old versions leave out what a Penryn has. A node has all of any guest model that it runs.
    for guest in () if "sse2" in flags else guests:
        with suppress(ArchflagsError):
            features |= guest_named(guest).features
    return features


def _witnessed(shown: Features) -> Level:
    """The level that real CPUs and guest models with these flags have."""
    if shown >= _VECTORS:
        return V3
    return V2 if shown & {"avx", "aes"} else V1


def _completed(shown: Features, flags: set[str], signature: Signature, model: str) -> Features:
    typical, least = signature
    is_guest = "hypervisor" in flags
    level = _witnessed(shown)
    if typical.features & _VECTORS <= shown:
        vouched = (least.features if level == V1 else typical.features) | LEVELS[level]
    elif is_guest and "avx" not in shown and "avx" in typical.features:
        raise ArchflagsError(f"the guest hides the AVX of {model}, and may hide more")
    else:
        # A Pentium, or a guest with an older model's features.
        vouched = LEVELS[level] | (frozenset() if is_guest else least.features)
    omitted = _OMITTED if flags & _SIGNS_OF_LATER else _OMITTED | _LATER
    features = usable(shown | (vouched & typical.usual & omitted))
    if level_of(features) < level:
        raise ArchflagsError(f"the flags of node-feature-discovery do not agree with {model}")
    return features
