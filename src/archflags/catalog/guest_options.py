"""What follows a guest's model: `+feature`, `-feature`, `feature=off` and Proxmox's `flags=`."""

from __future__ import annotations

import re
from functools import cache

from archflags.catalog.spelling import squash
from archflags.errors import ArchflagsError, did_you_mean
from archflags.files import read_table
from archflags.isa.features import FEATURES, Features, find_feature, usable

# Model strings hold commas and plus signs too: `(Skylake, IBRS)`, `R7, 10 COMPUTE CORES 4C+6G`.
_FIRST_OPTION = r"""(?ix)
    , (?![^()]{0,40}\)) (?=\ ?(?: [+-] | [\w.-]+\ ?(?:[=,;]|$) | $ ))
    | \  (?=[+-]\w)
    | (?=\+[a-z])
"""
_ON, _OFF = ("", "on", "true", "yes", "1"), ("off", "false", "no", "0")
_EXTENDED_LEAVES = 0x80000000


def split_options(text: str) -> tuple[str, list[str]]:
    """The model and its options, from a `-cpu` argument or a `cpu:` line of Proxmox."""
    text = re.sub(r"(?i)^(-cpu |cpu: ?)|\bcputype=|\bflags=", "", " ".join(text.split()))
    model, *rest = re.split(_FIRST_OPTION, text, maxsplit=1)
    options = re.split(r"[,;]| (?=[+-])|(?=\+)", "".join(rest))
    return model.strip(), [option.strip() for option in options if option.strip()]


def with_options(features: Features, options: list[str]) -> Features:
    """What a guest can use once these options have changed a model with these features."""
    shown = set(features)
    # In QEMU `-name` beats `+name`, and both beat `name=value`, wherever they stand.
    for option in sorted(options, key=lambda option: "+-".find(option[0])):
        name, _, value = (part.strip() for part in option.lstrip("+-").lower().partition("="))
        feature = find_feature("pclmul" if name == "pclmuldq" else name)
        if name in ("level", "xlevel"):
            shown -= _past_leaf(option, value, _EXTENDED_LEAVES if name == "xlevel" else 0)
        elif feature is None:
            _check_known(name)
        elif value not in _ON + _OFF:
            raise ArchflagsError(f"cannot read {option!r}", f"Write {name}=on or {name}=off.")
        elif option[0] == "-" or value in _OFF:
            shown.discard(feature)
        else:
            shown.add(feature)
    return usable(shown)


def _past_leaf(option: str, value: str, first: int) -> set[str]:
    """The features that a guest cannot see when its CPUID leaves from `first` end at `value`."""
    try:
        last = int(value, 0)
    except ValueError:
        raise ArchflagsError(f"cannot read {option!r}", "Give it a number.") from None
    end = first + _EXTENDED_LEAVES
    return {name for name, row in FEATURES.items() if max(first, last) < row.cpuid.leaf < end}


@cache
def _ignored() -> list[str]:
    rows = read_table(__file__, "data/guest_options.txt")
    return [name for (line,) in rows for name in line.split()]


def _check_known(name: str) -> None:
    """A misspelt `-avx` must not pass as an option that changes nothing."""
    key = squash(name)
    for known in _ignored():
        if key.startswith(known[:-1]) if known[-1] == "*" else key == squash(known):
            return
    near = did_you_mean(name, [*FEATURES, *_ignored()])
    raise ArchflagsError(
        f"unknown guest CPU flag {name!r}", f"{near}`qemu-system-x86_64 -cpu help` lists them."
    )
