"""Slurm's nodes and their features: `scontrol show nodes`, slurm.conf and `--json`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from archflags.catalog.architectures import other_architecture
from archflags.catalog.site_words import architecture_in
from archflags.errors import ArchflagsError
from archflags.fleet.inventory.formats import decoded, read_inventory_bytes
from archflags.fleet.inventory.structured import Document, at, list_at, text_at
from archflags.fleet.model import check_number_of_hosts
from archflags.fleet.ranges import names_in
from archflags.fleet.records import HostRecord

_FEATURE_KEYS = ("availablefeatures", "features", "feature", "activefeatures")
# Slurm allows spaces around `=`. scontrol prints an empty value as nothing, before the next key.
_PAIR = r'(?<!\S)(\w+)\s*=(?:\s+(?!\w+\s*=))?("[^"]*"|\S*)'
_MOST_FILES = 200


def nodes_of(
    hostlist: str, features: str, line: int | None, partitions: str = "", machine: str = ""
) -> Iterator[HostRecord]:
    try:
        names = names_in(hostlist)
    except ArchflagsError as error:
        error.line = line
        raise
    words = tuple(word for word in re.findall(r"[^,\s]+", features) if word != "(null)")
    record = HostRecord(
        site_words=words,
        labels=tuple(re.findall(r"[^,\s*]+", partitions)),
        architecture=other_architecture(machine) if machine else architecture_in(words),
        lines={"cpu": line} if line else {},
    )
    return (record._replace(name=name) for name in names)


def once_each(nodes: Iterable[HostRecord]) -> Iterator[HostRecord]:
    """sinfo prints a node once for each of its partitions."""
    seen: dict[tuple[str | None, tuple[str, ...]], HostRecord] = {}
    for node in nodes:
        first = seen.setdefault((node.name, node.site_words), node)
        if node.labels != first.labels:
            labels = tuple(dict.fromkeys(first.labels + node.labels))
            seen[node.name, node.site_words] = first._replace(labels=labels)
        check_number_of_hosts(len(seen))
    yield from seen.values()


def _statements(text: str) -> Iterator[tuple[int, str]]:
    """Each line with those that continue it: after a backslash, or indented as scontrol does."""
    lines: list[str] = []
    first = 1
    for number, line in enumerate(text.split("\n"), 1):
        line = line.partition("#")[0].strip()
        starts = re.match(r"(?i)(NodeName|PartitionName|NodeSet|DownNodes)\s*=|include\s", line)
        if starts and lines:
            yield first, " ".join(lines)
        if starts:
            first, lines = number, []
        lines.append(line.removesuffix("\\"))
    yield first, " ".join(lines)


def _included(name: str, folder: Path, line: int) -> Path:
    """A copy of the configuration has its files side by side, whatever path they had."""
    beside = folder / os.path.basename(name)
    for path in (beside, Path(name)) if os.path.isabs(name) else (folder / name, beside):
        if os.path.exists(path):
            return path
    raise ArchflagsError(
        f"it includes {name}, which is missing and may define nodes",
        "Copy that file beside this one, or save `scontrol show nodes` instead.",
        line=line,
    )


def _definitions(text: str, files: list[Path], defaults: dict[str, str]) -> Iterator[HostRecord]:
    path = files[-1]
    for line, statement in _statements(text):
        if include := re.match(r"(?i)include\s+(\S+)", statement):
            included = _included(include[1], files[0].parent, line)
            if included not in files:
                yield from _included_definitions(included, files, defaults)
            continue
        # The first of each key counts, since a Reason or a Comment may hold any text.
        pairs = re.findall(_PAIR, statement)
        keys = {key.lower(): value.strip('"') for key, value in reversed(pairs)}
        features = next((keys[key] for key in _FEATURE_KEYS if key in keys), None)
        if keys.get("nodename", "").upper() == "DEFAULT":
            defaults |= {} if features is None else {"features": features}
        elif "nodename" in keys:
            if not keys["nodename"]:
                raise ArchflagsError("NodeName has no value", "Name the nodes.", line=line)
            features = defaults.get("features", "") if features is None else features
            where = line if path == files[0] else None
            partitions, machine = keys.get("partitions", ""), keys.get("arch", "")
            yield from nodes_of(keys["nodename"], features, where, partitions, machine)


def _included_definitions(
    path: Path, files: list[Path], defaults: dict[str, str]
) -> Iterator[HostRecord]:
    if len(files) > _MOST_FILES:
        cause = f"it includes over {_MOST_FILES} files"
        raise ArchflagsError(cause, "Save `scontrol show nodes` instead.", files[0])
    files.append(path)
    try:
        yield from _definitions(decoded(read_inventory_bytes(path)), files, defaults)
    except ArchflagsError as error:
        raise error.at(path) from None


def defined_nodes(text: str, files: list[Path]) -> Iterator[HostRecord]:
    """The nodes of `scontrol show nodes` or slurm.conf. Included files are added to `files`."""
    return once_each(_definitions(text, files, {}))


def _words(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, list) else str(value or "")


def records(documents: list[Document], path: Path) -> Iterator[HostRecord]:
    def nodes(document: object) -> Iterator[HostRecord]:
        for node in list_at(document, "nodes"):
            features, partitions = _words(at(node, "features")), _words(at(node, "partitions"))
            machine = text_at(node, "architecture")
            yield from nodes_of(text_at(node, "name"), features, None, partitions, machine)
        for group in list_at(document, "sinfo"):
            hostlist, features = at(group, "nodes", "nodes"), at(group, "features", "total")
            partition = text_at(group, "partition", "name")
            yield from nodes_of(_words(hostlist), _words(features), None, partition)

    return once_each(node for _, document in documents for node in nodes(document))
