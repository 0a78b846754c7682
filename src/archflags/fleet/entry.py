"""From one entry under `hosts` to the records of the hosts that it stands for."""

from __future__ import annotations

import glob
import os
import re
from pathlib import Path

from archflags.errors import ArchflagsError
from archflags.fleet.document import Node
from archflags.fleet.fields import as_items, as_mapping, as_text, read, read_words
from archflags.fleet.model import Host
from archflags.fleet.records import HostRecord
from archflags.isa.features import ALWAYS, Features, feature_named

_NAMES = ("cpu", "instance", "guest")
EVIDENCE_KEYS = (*_NAMES, "flags", "capture")
HOST_KEYS = ("name", *EVIDENCE_KEYS, "without", "count", "os")


class NoMatchError(ArchflagsError):
    """A `capture` pattern matches no file."""


def _count(text: str) -> int:
    digits = re.sub(r"[,_](?=[0-9]{3})", "", text)
    if not re.fullmatch(r"0*[1-9][0-9]{0,8}", digits):
        raise ArchflagsError(f"{text!r} is not a count", "Write a whole number, 1 or more.")
    return int(digits)


def _removable(spelling: str) -> str:
    name = feature_named(spelling)
    if name in ALWAYS:
        raise ArchflagsError(f"every x86-64 CPU has {name}", "Take it out of `without`.")
    return name


class EntryReader:
    """Reads the entries of one fleet file, and each capture and aliased list in it only once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._flags: dict[int, str] = {}
        self._without: dict[int, Features] = {}
        self.captures: dict[Path, Host] = {}
        self.matches: dict[str, list[Path]] = {}

    def records(self, entry: Node, position: int) -> list[HostRecord]:
        if isinstance(entry.value, str) and entry.value:
            fields = {"cpu": entry}
        else:
            fields = as_mapping(entry, "a host", HOST_KEYS)
        if fields.keys().isdisjoint(EVIDENCE_KEYS):
            raise ArchflagsError(
                "nothing says what CPU this host has",
                f"Give it one of {', '.join(EVIDENCE_KEYS)}, under the same `- ` as its name.",
                line=entry.line,
            )
        captures = [
            self._capture(path)
            for pattern in as_items(fields.get("capture"))
            for path in read(pattern, "capture", self._matching)
        ]
        if "capture" in fields and not captures:
            raise ArchflagsError("`capture` is empty", "Give a path.", line=fields["capture"].line)
        record = self._record(fields)
        if len(captures) > 1 and record.name:
            return [record._replace(name=f"{record.name}/{c.name}", capture=c) for c in captures]
        if not (captures or record.name or record.cpu or record.instance) and record.flags:
            return [record._replace(name=f"host-{position}")]
        return [record._replace(capture=capture) for capture in captures] or [record]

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
            count=read(fields["count"], "count", _count) if "count" in fields else 1,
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
            self._without[id(node.value)] = frozenset(read_words(node, "without", _removable))
        return self._without[id(node.value)]

    def _matching(self, text: str) -> list[Path]:
        literal = self._folder / os.path.expanduser(text)
        pattern = os.path.join(glob.escape(str(self._folder.absolute())), os.path.expanduser(text))
        if pattern not in self.matches:
            names = glob.glob(os.path.expanduser(text), root_dir=self._folder, recursive=True)
            paths = [self._folder / name for name in sorted(names)]
            if os.path.exists(literal):
                pattern, paths = glob.escape(str(literal.absolute())), [literal]
            self.matches[pattern] = [path for path in paths if not os.path.isdir(path)]
        if not self.matches[pattern]:
            way_out = "Paths are relative to the fleet file."
            if os.path.isdir(literal):
                way_out = f"It is a folder: write {text.rstrip('/')}/*."
            raise NoMatchError(f"no file matches {text!r}", way_out)
        return self.matches[pattern]

    def _capture(self, path: Path) -> Host:
        from archflags.fleet.capture import read_capture

        if path not in self.captures:
            self.captures[path] = read_capture(path)
        return self.captures[path]
