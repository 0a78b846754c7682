"""The record, in a wheel's .dist-info, of the files that each tier loads."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping

from archflags.errors import ArchflagsError
from archflags.isa.levels import Target

MANIFEST = "archflags.json"


def manifest_text(tiers: Mapping[Target, Iterable[str]]) -> str:
    listed = [{"name": target.name, "files": sorted(files)} for target, files in tiers.items()]
    return json.dumps({"schema": 1, "tiers": listed}, indent=1) + "\n"


def read_manifest(data: bytes) -> dict[Target, list[str]]:
    """The `.tier` files of each tier, best first. A host loads those of the first it can run."""
    try:
        tiers = json.loads(data)["tiers"]
        return {Target.parse(tier["name"]): list(map(str, tier["files"])) for tier in tiers}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise ArchflagsError(f"{MANIFEST} is malformed", "Build the wheel again.") from None
