"""From one entry under `hosts` to the hosts that it stands for."""

from __future__ import annotations

import glob
import os
import re
from functools import cache
from pathlib import Path

from archflags.errors import ArchflagsError
from archflags.fleet import evidence
from archflags.fleet.document import Node
from archflags.fleet.fields import as_items, as_mapping, as_text, read, read_words
from archflags.fleet.model import Host
from archflags.isa.features import ALWAYS, Features, feature_named

EVIDENCE_KEYS = ("cpu", "instance", "guest", "flags", "capture")
HOST_KEYS = ("name", *EVIDENCE_KEYS, "without", "count", "os")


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


@cache
def _system(text: str) -> tuple[str, str]:
    from archflags.catalog.systems import system_named

    system = system_named(text)
    return system.name, system.level


class EntryReader:
    """Reads the entries of one fleet file, and each capture and aliased list in it only once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._flags: dict[int, Host] = {}
        self._without: dict[int, Features] = {}
        self.captures: dict[Path, Host] = {}
        self.matches: dict[str, list[Path]] = {}

    def hosts(self, entry: Node, position: int) -> list[Host]:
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
        found = self._evidence(fields)
        name = as_text(fields["name"], "name") if "name" in fields else None
        if name and len(found) > 1:
            found = [host._replace(name=f"{name}/{host.name}") for host in found]
        elif name or not found[0].name:
            found = [found[0]._replace(name=name or f"host-{position}")]
        return [self._adjust(host, fields) for host in found]

    def _evidence(self, fields: dict[str, Node]) -> list[Host]:
        pasted = self._pasted(fields["flags"]) if "flags" in fields else None
        captured = [
            self._capture(path)
            for pattern in as_items(fields.get("capture"))
            for path in read(pattern, "capture", self._matching)
        ]
        if "capture" in fields and not captured:
            raise ArchflagsError("`capture` is empty", "Give a path.", line=fields["capture"].line)
        if captured and pasted:
            captured = [evidence.shared(host, pasted) for host in captured]
        seen = captured or ([pasted] if pasted else [])
        if seen:
            label = fields.get("cpu") or fields.get("instance")
            text = label.value if label and isinstance(label.value, str) else None
            return [evidence.labelled(host, text) for host in seen] if text else seen
        named = [
            read(fields[key], key, meaning)
            for key, meaning in (("cpu", evidence.of_cpu), ("instance", evidence.of_instance))
            if key in fields
        ]
        hardware = evidence.shared(*named) if len(named) == 2 else next(iter(named), None)
        if hardware is None or "guest" in fields:
            return [read(fields["guest"], "guest", lambda text: evidence.of_guest(text, hardware))]
        return [hardware]

    def _pasted(self, node: Node) -> Host:
        if id(node.value) not in self._flags:
            line = " ".join(as_text(item, "flags") for item in as_items(node))
            self._flags[id(node.value)] = read(Node(line, node.line), "flags", evidence.of_flags)
        return self._flags[id(node.value)]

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
            raise ArchflagsError(f"no file matches {text!r}", way_out)
        return self.matches[pattern]

    def _capture(self, path: Path) -> Host:
        from archflags.fleet.capture import read_capture

        if path not in self.captures:
            self.captures[path] = read_capture(path)
        return self.captures[path]

    def _adjust(self, host: Host, fields: dict[str, Node]) -> Host:
        if node := fields.get("without"):
            if id(node.value) not in self._without:
                self._without[id(node.value)] = frozenset(read_words(node, "without", _removable))
            host = evidence.without(host, self._without[id(node.value)])
        if node := fields.get("count"):
            host = host._replace(count=read(node, "count", _count))
        if node := fields.get("os"):
            system, needed = read(node, "os", _system)
            if host.level < needed:
                raise ArchflagsError(
                    f"{system} needs {needed}, but {host.name} ({host.described}) is {host.level}",
                    "It cannot start there. Correct `os` or the CPU"
                    + (", or pass the host's CPU through." if host.virtual else "."),
                    line=node.line,
                )
            host = host._replace(os=system)
        return host
