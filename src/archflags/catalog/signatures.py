"""What CPUID's vendor, family and model numbers stand for."""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

from archflags.catalog.cpu import Cpu, Identity
from archflags.catalog.microarchs import changed, microarch
from archflags.catalog.models import OFTEN_HIDDEN
from archflags.files import read_table

# A word of the vendor's name, however a tool spells it: the table's name for it, and CPUID's.
_VENDORS = {
    "intel": ("intel", "GenuineIntel"),
    "hygon": ("hygon", "HygonGenuine"),
    "centaur": ("zhaoxin", "CentaurHauls"),
    "via": ("zhaoxin", "CentaurHauls"),
    "shanghai": ("zhaoxin", "Shanghai"),
    "zhaoxin": ("zhaoxin", "Shanghai"),
    "amd": ("amd", "AuthenticAMD"),
}
# As Windows prints them in PROCESSOR_IDENTIFIER. Hygon's says AMD64 too, and its vendor after.
_AS_TEXT = (
    r"(?i)(\w+),? (?:cpu )?family:? (\d{1,3}),? model:? (\d{1,3})(?:,? stepping:? \d+)?,? ?(\w*)"
)


class Signature(NamedTuple):
    """The parts that share a family and a model."""

    typical: Cpu
    #: What all of them have, Pentiums and Celerons included.
    least: Cpu


def find_signature(vendor: str, family: int, model: int) -> Signature | None:
    known = next((names for word, names in _VENDORS.items() if word in vendor.lower()), None)
    return known and _signature(known[0], Identity(known[1], family, model))


@cache
def _signature(vendor: str, identity: Identity) -> Signature | None:
    for row in read_table(__file__, "data/signatures.txt"):
        if row[:2] == [vendor, str(identity.family)] and identity.model in _numbers(row[2]):
            typical = microarch(row[3])
            typical = typical._replace(features=typical.features - OFTEN_HIDDEN, identity=identity)
            least = changed(typical, [] if row[4] == "-" else row[4].split())
            return Signature(typical, least._replace(usual=typical.usual))
    return None


def _numbers(cell: str) -> set[int]:
    spans = [[int(end) for end in span.split("-")] for span in cell.split()]
    return {number for span in spans for number in range(span[0], span[-1] + 1)}


def find_by_numbers(text: str) -> Cpu | None:
    """What `Intel64 Family 6 Model 94 Stepping 3` promises."""
    match = re.fullmatch(_AS_TEXT, " ".join(text.split()))
    signature = match and find_signature(match[4] or match[1], int(match[2]), int(match[3]))
    return signature.least if signature else None
