"""From fleet.yaml, or an inventory in its place, to a Fleet."""

from __future__ import annotations

import gc
import os
import re
from pathlib import Path
from typing import NamedTuple

from archflags.catalog.compilers import family_named
from archflags.errors import ArchflagsError, did_you_mean
from archflags.files import MIB, read_bytes
from archflags.fleet.document import Node, parse
from archflags.fleet.entry import EntryReader
from archflags.fleet.fields import as_items, as_mapping, read, read_words
from archflags.fleet.model import (
    MOST_INVENTORY_BYTES,
    MOST_TIERS,
    Fleet,
    Host,
    SetAside,
    check_number_of_hosts,
)
from archflags.fleet.patterns import Patterns
from archflags.fleet.records import HostRecord, placed
from archflags.isa.features import feature_named
from archflags.isa.levels import Target

MOST_BYTES = 128 * MIB
_HEAD = 64 * 1024
_HOSTS_KEY = rb"""(?im)^(?:\xef\xbb\xbf)?[ {]{0,4}["']?hosts["']? *:"""

FLEET_KEYS = ("hosts", "compilers", "baseline", "require", "build", "dispatch", "audit")
BUILD_KEYS = ("keep", "drop")
DISPATCH_KEYS = ("tiers", "tuning")
AUDIT_KEYS = ("ignore",)
BASELINES = ("level", "exact")


class _Hosts(NamedTuple):
    hosts: list[Host | SetAside]
    #: The captures and inventories that they were read from.
    files: list[Path]
    patterns: Patterns


def _specifier(text: str) -> str:
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    if re.fullmatch(r"[0-9.]+", text):
        text = f"=={text}.*"
    try:
        parts = [str(part) for part in SpecifierSet(text)]
    except InvalidSpecifier:
        parts = []
    plain = r"(?:[<>]=?|[=!~]=)[0-9]{1,6}(?:\.[0-9]{1,6}){0,3}(?:\.\*)?"
    if not 0 < len(parts) < 50 or not all(re.fullmatch(plain, part) for part in parts):
        raise ArchflagsError(
            f"{text!r} is not a range of versions", 'Write a version, or a range like ">=9,<14".'
        )
    return ",".join(sorted(parts, reverse=True))


def _is_exact(text: str) -> bool:
    if text.lower() not in BASELINES:
        raise ArchflagsError(
            f"unknown baseline {text!r}",
            f"{did_you_mean(text, BASELINES)}Write `level` or `exact`. "
            "To cap the level, add it as a host.",
        )
    return text.lower() == "exact"


def _source_pattern(text: str) -> str:
    if not text.isprintable():
        raise ArchflagsError("a pattern must be one line of text", "Give each its own list item.")
    return text


def _is_inventory(entry: Node) -> bool:
    return isinstance(entry.value, dict) and "inventory" in entry.value


def _hosts(node: Node | None, folder: Path) -> _Hosts:
    patterns = Patterns(folder)
    reader, entries = EntryReader(patterns), as_items(node)
    own: list[HostRecord] = []
    for position, entry in enumerate(entries, 1):
        own += [] if _is_inventory(entry) else reader.records(entry, position)
        check_number_of_hosts(len(own), entry.line)
    files = list(reader.captures)
    if inventories := list(filter(_is_inventory, entries)):
        from archflags.fleet.inventory.entries import read_entries
        from archflags.fleet.inventory.settle import settle

        listings, listed_files = read_entries(inventories, patterns)
        hosts, files = settle(listings, own), files + listed_files
    else:
        hosts = list(map(placed, own))
    return _Hosts(hosts, files, patterns)


def _with_hosts(fleet: Fleet, found: _Hosts) -> Fleet:
    fleet = fleet._replace(
        hosts=tuple(host for host in found.hosts if isinstance(host, Host)),
        set_aside=tuple(host for host in found.hosts if isinstance(host, SetAside)),
        captures=tuple(dict.fromkeys(found.files)),
        capture_patterns=tuple(found.patterns.matches),
    )
    if fleet.hosts:
        return fleet
    if fleet.set_aside:
        cause = "the fleet has no x86-64 host, and archflags builds for x86-64 only"
        raise ArchflagsError(cause, fleet.set_aside_sentence(), line=fleet.lines.get("hosts"))
    raise ArchflagsError(
        "the fleet has no hosts",
        "List at least one, as in `hosts: [skylake]`.",
        line=fleet.lines.get("hosts", 1),
    )


def _tiers(node: Node | None) -> tuple[Target, ...] | None:
    if node is None or node.value == "":
        return None
    tiers = tuple(read(item, "tiers", Target.parse) for item in as_items(node))
    if len(tiers) > MOST_TIERS:
        raise ArchflagsError(f"over {MOST_TIERS} tiers", "Each is one more build.", line=node.line)
    return tiers


def _fleet(path: Path, document: Node) -> Fleet:
    top = as_mapping(document, "a fleet file", FLEET_KEYS)
    lines = {key: node.line for key, node in top.items()}
    compilers = {}
    for name, node in as_mapping(top.get("compilers"), "`compilers`", None).items():
        family = read(Node(name, node.line), "compilers", family_named)
        if family in compilers:
            raise ArchflagsError(f"{family} is named twice", "Give it one range.", line=node.line)
        compilers[family] = read(node, name, _specifier)
        lines[f"compilers.{family}"] = node.line
    build = as_mapping(top.get("build"), "`build`", BUILD_KEYS)
    keep, drop = (
        tuple(read(item, key, _source_pattern) for item in as_items(build.get(key)))
        for key in BUILD_KEYS
    )
    ignored = as_items(as_mapping(top.get("audit"), "`audit`", AUDIT_KEYS).get("ignore"))
    dispatch = as_mapping(top.get("dispatch"), "`dispatch`", DISPATCH_KEYS)
    lines |= {f"dispatch.{key}": node.line for key, node in dispatch.items()}
    tuning = dispatch.get("tuning")
    fleet = Fleet(
        path=path,
        hosts=(),
        compilers=compilers,
        exact="baseline" in top and read(top["baseline"], "baseline", _is_exact),
        require=frozenset(read_words(top.get("require"), "require", feature_named)),
        keep=keep,
        drop=drop,
        ignore=tuple(read(item, "ignore", _source_pattern) for item in ignored),
        tiers=_tiers(dispatch.get("tiers")),
        tuning=tuning and path.parent.absolute() / read(tuning, "tuning", os.path.expanduser),
        lines=lines,
    )
    return _with_hosts(fleet, _hosts(top.get("hosts"), path.parent))


def _inventory_fleet(path: Path, data: bytes | None) -> Fleet | None:
    """The fleet of an inventory, or a folder of them, that stands in place of a fleet file."""
    from archflags.fleet.inventory.formats import Listing, read_inventory, read_listing
    from archflags.fleet.inventory.settle import settle

    patterns = Patterns(path)
    listings: list[Listing | None]
    if data is None:
        listings = list(map(read_inventory, patterns.files_or_tree(os.curdir)))
    else:
        listings = [read_listing(path, data)]
    if not (found := [listing for listing in listings if listing]):
        return None
    files = [file for listing in found for file in listing.files if file != path]
    return _with_hosts(Fleet(path, ()), _Hosts(settle(found, []), files, patterns))


def _read(path: Path) -> Fleet:
    if os.path.exists(path / "fleet.yaml"):
        raise ArchflagsError(
            "it is a folder", f"Give the path of its fleet file: {path / 'fleet.yaml'}."
        )
    data = None if os.path.isdir(path) else read_bytes(path, MOST_INVENTORY_BYTES)
    # Most fleet files say what they are at once, and need no reader of inventories loaded.
    is_fleet_file = data and re.search(_HOSTS_KEY, data[:_HEAD])
    if not is_fleet_file and (fleet := _inventory_fleet(path, data)):
        return fleet
    if len(data or b"") > MOST_BYTES:
        raise ArchflagsError(f"it is over the limit of {MOST_BYTES // MIB} MiB", "Check the path.")
    return _fleet(path, parse(data or b""))


def load_fleet(path: Path) -> Fleet:
    # A large fleet is millions of objects and no cycle: collecting would take a third of the time.
    collecting = gc.isenabled()
    gc.disable()
    try:
        return _read(path)
    except ArchflagsError as error:
        raise error.at(path) from None
    finally:
        if collecting:
            gc.enable()
