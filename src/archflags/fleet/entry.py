"""From one entry under `hosts` to the records of the hosts that it stands for."""

from __future__ import annotations

import re
from pathlib import Path

from archflags.catalog.architectures import OtherArchitectureError
from archflags.errors import ArchflagsError
from archflags.fleet.document import Node
from archflags.fleet.fields import as_items, as_mapping, as_text, read, read_words
from archflags.fleet.patterns import Patterns
from archflags.fleet.records import HostRecord
from archflags.isa.features import ALWAYS, Features, feature_named

_NAMES = ("cpu", "instance", "guest")
EVIDENCE_KEYS = (*_NAMES, "flags", "capture")
HOST_KEYS = ("name", *EVIDENCE_KEYS, "without", "count", "os")


def count_in(text: str) -> int:
    digits = re.sub(r"[,_](?=[0-9]{3})", "", text)
    if not re.fullmatch(r"0*[1-9][0-9]{0,8}", digits):
        raise ArchflagsError(f"{text!r} is not a count", "Write a whole number, 1 or more.")
    return int(digits)


def removable(spelling: str) -> str:
    name = feature_named(spelling)
    if name in ALWAYS:
        raise ArchflagsError(f"every x86-64 CPU has {name}", "Take it out of `without`.")
    return name


class EntryReader:
    """Reads the entries of one fleet file, and each capture and aliased list in it only once."""

    def __init__(self, patterns: Patterns) -> None:
        self._patterns = patterns
        self._flags: dict[int, str] = {}
        self._without: dict[int, Features] = {}
        self.captures: dict[Path, HostRecord] = {}

    def records(self, entry: Node, position: int) -> list[HostRecord]:
        if isinstance(entry.value, str) and entry.value:
            fields = {"cpu": entry}
        else:
            fields = as_mapping(entry, "a host", (*HOST_KEYS, "inventory"))
        if fields.keys().isdisjoint(EVIDENCE_KEYS):
            raise ArchflagsError(
                "nothing says what CPU this host has",
                f"Give it one of {', '.join(EVIDENCE_KEYS)}, under the same `- ` as its name.",
                line=entry.line,
            )
        captures = [
            self._captured(path)
            for pattern in as_items(fields.get("capture"))
            for path in read(pattern, "capture", self._patterns.files)
        ]
        if "capture" in fields and not captures:
            raise ArchflagsError("`capture` is empty", "Give a path.", line=fields["capture"].line)
        record = self._record(fields)
        prefix = f"{record.name}/" if record.name and len(captures) > 1 else ""
        if not (captures or record.name or record.cpu or record.instance) and record.flags:
            return [record._replace(name=f"host-{position}")]
        return [
            record._replace(
                name=f"{prefix}{file.name}" if prefix else record.name or file.name,
                capture=file.capture,
                architecture=file.architecture,
            )
            for file in captures
        ] or [record]

    def _record(self, fields: dict[str, Node]) -> HostRecord:
        def text(key: str) -> str | None:
            node = fields.get(key)
            # Beside a capture or flags, a CPU's name is only a label, and may be blank.
            if key in _NAMES and ("capture" in fields or "flags" in fields):
                return node.value if node and isinstance(node.value, str) else None
            return node and as_text(node, key)

        return HostRecord(
            name=text("name"),
            cpu=text("cpu"),
            instance=text("instance"),
            guest=text("guest"),
            flags=self._flag_line(fields["flags"]) if "flags" in fields else None,
            without=self._removed(fields["without"]) if "without" in fields else frozenset(),
            count=read(fields["count"], "count", count_in) if "count" in fields else 1,
            os=text("os"),
            lines={key: node.line for key, node in fields.items()},
        )

    def _flag_line(self, node: Node) -> str:
        if id(node.value) not in self._flags:
            line = " ".join(as_text(item, "flags") for item in as_items(node))
            self._flags[id(node.value)] = as_text(Node(line, node.line), "flags")
        return self._flags[id(node.value)]

    def _removed(self, node: Node) -> Features:
        if id(node.value) not in self._without:
            self._without[id(node.value)] = frozenset(read_words(node, "without", removable))
        return self._without[id(node.value)]

    def _captured(self, path: Path) -> HostRecord:
        from archflags.fleet.capture import read_capture

        if path not in self.captures:
            try:
                self.captures[path] = HostRecord(path.stem, capture=read_capture(path))
            except OtherArchitectureError as error:
                self.captures[path] = HostRecord(path.stem, architecture=error.architecture)
        return self.captures[path]
