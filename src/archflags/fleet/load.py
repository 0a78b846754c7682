"""From fleet.yaml to a Fleet."""

from __future__ import annotations

import gc
import os
import re
from pathlib import Path

from archflags.catalog.compilers import family_named
from archflags.errors import ArchflagsError, did_you_mean
from archflags.files import MIB, read_bytes
from archflags.fleet.document import Node, parse
from archflags.fleet.entry import EntryReader
from archflags.fleet.fields import as_items, as_mapping, read, read_words
from archflags.fleet.model import MOST_TIERS, Fleet, Host
from archflags.fleet.records import host_of
from archflags.isa.features import feature_named
from archflags.isa.levels import Target

MOST_BYTES = 128 * MIB
MOST_HOSTS = 250_000

FLEET_KEYS = ("hosts", "compilers", "baseline", "require", "build", "dispatch", "audit")
BUILD_KEYS = ("keep", "drop")
DISPATCH_KEYS = ("tiers", "tuning")
AUDIT_KEYS = ("ignore",)
BASELINES = ("level", "exact")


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


def _hosts(node: Node | None, reader: EntryReader) -> tuple[Host, ...]:
    hosts: list[Host] = []
    for position, entry in enumerate(as_items(node), 1):
        hosts += map(host_of, reader.records(entry, position))
        if len(hosts) > MOST_HOSTS:
            raise ArchflagsError(
                f"it has over {MOST_HOSTS:,} hosts", "Use `count` for like ones.", line=entry.line
            )
    if not hosts:
        raise ArchflagsError(
            "the fleet has no hosts",
            "List at least one, as in `hosts: [skylake]`.",
            line=node.line if node else 1,
        )
    return tuple(hosts)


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
    reader = EntryReader(path.parent)
    return Fleet(
        path=path,
        hosts=_hosts(top.get("hosts"), reader),
        compilers=compilers,
        exact="baseline" in top and read(top["baseline"], "baseline", _is_exact),
        require=frozenset(read_words(top.get("require"), "require", feature_named)),
        keep=keep,
        drop=drop,
        ignore=tuple(read(item, "ignore", _source_pattern) for item in ignored),
        tiers=_tiers(dispatch.get("tiers")),
        tuning=tuning and path.parent.absolute() / read(tuning, "tuning", os.path.expanduser),
        captures=tuple(reader.captures),
        capture_patterns=tuple(reader.matches),
        lines=lines,
    )


def load_fleet(path: Path) -> Fleet:
    # A large fleet is millions of objects and no cycle: collecting would take a third of the time.
    collecting = gc.isenabled()
    gc.disable()
    try:
        return _fleet(path, parse(read_bytes(path, MOST_BYTES)))
    except ArchflagsError as error:
        raise error.at(path) from None
    finally:
        if collecting:
            gc.enable()
