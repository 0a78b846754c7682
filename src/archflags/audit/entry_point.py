"""The programs that a container of an image starts with."""

from __future__ import annotations

import os
import posixpath
import re
from typing import NamedTuple

from archflags.audit.bundle import Binary, Bundle
from archflags.audit.contents.formats import Format
from archflags.audit.contents.images import Settings
from archflags.audit.contents.tree import File
from archflags.audit.model import FAILS, Finding, Kind
from archflags.audit.own_loader import OwnLoaders
from archflags.audit.verdicts import MAY_STILL_RUN

#: What container runtimes use where an image sets none.
_DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_SHELL = re.compile(r"(ba|da|a|k|z)?sh")
#: These start the program that their arguments name.
_WRAPPER = re.compile(r"env|tini(-static)?|dumb-init|catatonit|gosu|su-exec|nice|nohup|busybox")
#: Linux follows no more interpreters of interpreters.
_MOST_SCRIPTS = 5


class EntryPoint(NamedTuple):
    programs: list[Binary]
    #: What keeps it from starting, apart from the faults of those programs.
    findings: list[Finding]
    is_script: bool


def _script_facts(data: bytes) -> tuple[list[str], list[str]]:
    """The words of its `#!` line, and the programs that it hands over to with `exec`."""
    line = os.fsdecode(data[2:256].partition(b"\n")[0])
    handed = re.findall(rb"(?m)^exec +[\"']?([\w./-]+)", data)
    return re.findall(r"[^ \t]+", line), list(map(os.fsdecode, handed))


class _Search:
    def __init__(self, system: Bundle, settings: Settings) -> None:
        self._system, self._settings = system, settings
        self._binaries = {binary.location: binary for binary in system.binaries}
        self.programs: dict[Binary, None] = {}
        self.findings: list[Finding] = []
        self.is_script = False
        self._followed: set[str] = set()

    def _locate(self, word: str) -> tuple[str, File] | None:
        path = self._settings.environment.get("PATH", _DEFAULT_PATH)
        for folder in [""] if "/" in word else path.split(":"):
            location = self._system.tree.resolve(
                posixpath.join(self._settings.folder, folder, word)
            )
            if (file := self._system.tree.file(location)) and (file.executable or "/" in word):
                return location, file
        return None

    def _refuse(self, cause: str, remedy: str | None) -> None:
        self.findings.append(Finding(FAILS, f"its entry point {cause}", remedy, kind=Kind.LOADER))

    def start(self, word: str, arguments: list[str], depth: int = 0) -> None:
        """Follow a program that must be there."""
        if not (found := self._locate(word)):
            remedy = "Copy it into the image, or correct its path."
            if word.endswith("\r"):
                remedy = "The script has Windows line ends: save it with LF."
            return self._refuse(f"needs {word!r}, which is not in the image", remedy)
        location, file = found
        if not file.executable or depth > _MOST_SCRIPTS:
            return self._refuse(f"needs {location}, which is not executable", "Run chmod +x on it.")
        if file.format in (Format.SCRIPT, Format.SCRIPT_WITH_DATA):
            return self._script(file, arguments, depth)
        if not (binary := self._binaries.get(location)):
            return self._refuse(f"{location} is neither a program nor a script", "Add a #! line.")
        if binary.unread and binary.unread.machine not in (None, *MAY_STILL_RUN):
            return self._refuse(f"{location} is {binary.unread.cause}", None)
        self.programs[binary] = None
        name = posixpath.basename(word)
        if _SHELL.fullmatch(name):
            self._shell(arguments)
        elif _WRAPPER.fullmatch(name):
            self._wrapped(arguments, must_exist=name in ("env", "tini", "dumb-init"))
        return None

    def _script(self, file: File, arguments: list[str], depth: int) -> None:
        self.is_script = True
        words, handed = self._system.store.from_bytes(file, _script_facts)
        self.start(words[0] if words else "", words[1:], depth + 1)
        for word in handed:
            self._maybe(word, [])
        # Most end with `exec "$@"`.
        self._wrapped(arguments, must_exist=False)

    def _shell(self, arguments: list[str]) -> None:
        for at, word in enumerate(arguments):
            if re.fullmatch(r"-\w*c", word):
                commands = re.split(r"[;&|\n]+", "".join(arguments[at + 1 : at + 2]))
                for command in commands:
                    words = [one.strip("\"'") for one in command.split() if one != "exec"]
                    # A lone path is no word of the shell's own, and nothing can have made it.
                    self._wrapped(
                        words,
                        must_exist=len(commands) == 1
                        and command.lstrip().removeprefix("exec ").startswith(("/", "./")),
                    )
                self.is_script |= len(commands) > 1 or "$" in commands[0]
                return
            if not word.startswith("-"):
                self.is_script = True
                found = self._locate(word if "/" in word else f"./{word}")
                if found and found[1].format is Format.SCRIPT:
                    for name in self._system.store.from_bytes(found[1], _script_facts)[1]:
                        self._maybe(name, [])
                self._wrapped(arguments[at + 1 :], must_exist=False)
                return

    def _wrapped(self, arguments: list[str], *, must_exist: bool) -> None:
        """The first argument that names a program, among options, users and variables."""
        plain = [at for at, word in enumerate(arguments) if word[:1] != "-" and "=" not in word]
        if (
            must_exist
            and plain
            and set(arguments[: plain[0]]) <= {"--"}
            and "$" not in arguments[plain[0]]
        ):
            return self._maybe(arguments[plain[0]], arguments[plain[0] + 1 :], must_exist=True)
        for at in plain:
            if (found := self._locate(arguments[at])) and found[1].executable:
                return self._maybe(arguments[at], arguments[at + 1 :])
        return None

    def _maybe(self, word: str, arguments: list[str], *, must_exist: bool = False) -> None:
        found = self._locate(word)
        # A shell runs a file with no #! line itself.
        if found and found[1].executable and found[1].format is Format.OTHER:
            self.is_script = True
        elif word not in self._followed and (must_exist or found) and len(self._followed) < 100:
            self._followed.add(word)
            self.start(word, arguments)


def find_entry_point(system: Bundle, settings: Settings) -> EntryPoint:
    search = _Search(system, settings)
    search.start(settings.command[0], list(settings.command[1:]))
    loaders, by_name = OwnLoaders(system), {one.file_name: one for one in system.binaries}
    for program in list(search.programs):
        loader = loaders.of(program.needs) if program.needs and program.needs.interpreter else None
        for name in loader.preloaded if loader else ():
            found = system.find(name) if "/" in name else by_name.get(name)
            search.programs.update({found: None} if found in by_name.values() and found else {})
    return EntryPoint(list(search.programs), search.findings, search.is_script)
