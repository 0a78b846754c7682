"""The command to verify: its environment, starting it as a traced child, and what it prints."""

from __future__ import annotations

import os
import re
import resource
import signal
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple, NoReturn

from archflags.errors import ArchflagsError
from archflags.files import read_table
from archflags.toolchain import ptrace
from archflags.toolchain.programs import log_command
from archflags.verify import syscalls
from archflags.verify.input import SharedInput

OUTPUT_LIMIT = 256 * 1024


class Command(NamedTuple):
    arguments: Sequence[str]
    environment: Mapping[str, str]
    #: In seconds; `math.inf` for none.
    timeout: float
    #: None is an empty input.
    input: SharedInput | None = None
    #: It keeps this process's terminal and standard streams, and its output is not captured.
    inherits_streams: bool = False
    #: Given the real path of each program that starts, whether to leave it on this machine's CPU.
    #: It still reads the emulated /proc/cpuinfo, and its children are asked about in turn.
    runs_natively: Callable[[str], bool] = lambda _: False


class Output(threading.Thread):
    """Drains a pipe and keeps the end, so that a run that floods it fills no disk or memory."""

    def __init__(self, pipe: int) -> None:
        super().__init__(daemon=True)
        self._pipe = pipe
        self._kept = bytearray()

    def run(self) -> None:
        with open(self._pipe, "rb", buffering=0) as stream:
            while chunk := stream.read(OUTPUT_LIMIT):
                self._kept += chunk
                del self._kept[:-OUTPUT_LIMIT]

    def finish(self) -> bytes:
        # The pipe closes with the tree, unless it was passed on to some outside server.
        self.join(timeout=2)
        return bytes(self._kept)


def cannot_follow(cause: str, hint: str | None = None) -> ArchflagsError:
    return ArchflagsError(f"cannot keep child processes emulated: {cause}", hint)


def launch(command: Command, *, emulated: bool) -> tuple[int, Output]:
    """The child's process id, and its output. It stops for this process at its first exec."""
    log_command(command.arguments)
    output, childs_output = os.pipe()
    childs_input = command.input.open() if command.input else os.open(os.devnull, os.O_RDONLY)
    gate, opener = os.pipe()
    pid = os.fork()
    if pid == 0:
        os.close(opener)
        _become(command, emulated, gate, childs_input, childs_output)
    for descriptor in (gate, childs_input, childs_output):
        os.close(descriptor)
    try:
        ptrace.Thread(pid).seize()
        os.write(opener, b"!")
    except OSError as error:
        raise cannot_follow(
            f"ptrace is not permitted here ({error.strerror})",
            "Run it outside any debugger or emulator, with kernel.yama.ptrace_scope at 0 or 1. "
            "In a container, add --cap-add SYS_PTRACE.",
        ) from None
    finally:
        os.close(opener)
    reader = Output(output)
    reader.start()
    return pid, reader


def _become(command: Command, emulated: bool, gate: int, input: int, output: int) -> NoReturn:
    try:
        if os.read(gate, 1):  # Nothing arrives if tracing was refused.
            if not command.inherits_streams:
                os.dup2(output, 1)
                os.dup2(output, 2)
                os.dup2(input, 0)
                os.setsid()
            for number in (signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(number, signal.SIG_DFL)
            _, most = resource.getrlimit(resource.RLIMIT_CORE)
            resource.setrlimit(resource.RLIMIT_CORE, (0, most))
            _install_filter(emulated)
            os.execvpe(command.arguments[0], list(command.arguments), command.environment)
    except OSError as error:
        os.write(output, str(error.strerror).encode())
    finally:
        os._exit(127)


def _install_filter(emulated: bool) -> None:
    try:
        syscalls.install_filter(emulated=emulated)
    except OSError as error:
        raise OSError(error.errno, "seccomp filters are not permitted here") from None


@cache
def _forcing_pattern() -> re.Pattern[str]:
    return re.compile("|".join(pattern for _, pattern in read_table(__file__, "forcing.txt")))


def forcing_among(settings: Iterable[str]) -> list[str]:
    """Those of these `NAME=value` settings that choose kernels in the CPU's stead."""
    return list(filter(_forcing_pattern().match, settings))


def without_forcing(environment: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """The environment without such variables, and the settings that were taken out."""
    settings = {f"{name}={value}": name for name, value in environment.items()}
    removed = sorted(forcing_among(settings))
    names = {settings[setting] for setting in removed}
    return {name: value for name, value in environment.items() if name not in names}, removed
