"""From the `inventory` entries of a fleet file to their listings."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from archflags.catalog.architectures import OtherArchitectureError
from archflags.catalog.lookup import cpu_named
from archflags.catalog.systems import system_named
from archflags.errors import ArchflagsError
from archflags.fleet.document import Node
from archflags.fleet.entry import removable
from archflags.fleet.fields import as_items, as_mapping, read, read_words
from archflags.fleet.inventory.formats import Listing, read_inventory
from archflags.fleet.model import check_number_of_hosts
from archflags.fleet.patterns import Patterns

INVENTORY_KEYS = ("inventory", "names", "os", "without")


def _checked(name: str) -> str:
    with suppress(OtherArchitectureError):
        cpu_named(name)
    return name


def _names(node: Node | None) -> dict[str, str | None]:
    """None stands for a word that says nothing of the CPU."""
    as_mapping(node, "`names`", None)
    entries = node.value if node and isinstance(node.value, dict) else {}
    return {
        " ".join(word.split()): read(meaning, word, _checked) if meaning.value else None
        for word, meaning in entries.items()
    }


def read_entries(entries: list[Node], patterns: Patterns) -> tuple[list[Listing], list[Path]]:
    """The listings, and every file that they were read from."""
    listings: list[Listing] = []
    hosts = 0
    for entry in entries:
        fields = as_mapping(entry, "an inventory", INVENTORY_KEYS)
        items = as_items(fields.get("inventory"))
        if not items:
            raise ArchflagsError("`inventory` is empty", "Give a path.", line=entry.line)
        names = _names(fields.get("names"))
        system = read(fields["os"], "os", system_named).name if "os" in fields else None
        without = frozenset(read_words(fields.get("without"), "without", removable))
        paths = [path for item in items for path in read(item, "inventory", patterns.files_or_tree)]
        for listing in map(read_inventory, dict.fromkeys(paths)):
            listings.append(listing._replace(names=names, os=system, without=without))
            hosts += len(listing.records)
            check_number_of_hosts(hosts, entry.line)
    return listings, [file for listing in listings for file in listing.files]
