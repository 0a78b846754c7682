"""Running one command to its end under ptrace, with every process that it starts.

It waits for any child and owns the interval timer, so each supervisor needs a process of its own.
"""

from __future__ import annotations

import os
import re
import signal
from contextlib import suppress
from typing import NamedTuple

from archflags.errors import ArchflagsError
from archflags.isa.features import Features
from archflags.runtime.selection import Choice, read_choice
from archflags.toolchain import ptrace, reexec
from archflags.toolchain.programs import log_command
from archflags.toolchain.ptrace import Thread
from archflags.verify import syscalls, untrapped
from archflags.verify.launch import Command, cannot_follow, forcing_among, launch
from archflags.verify.traps import Fault, Traps, guarded_features
from archflags.verify.tree import Tree

#: The wait status of `_exit(1)`.
_GUARD_EXIT = 1 << 8
_FAULT_EVENT = re.compile(rb"user_queue_signal env=(0x[0-9a-f]+) signal (\d+)")
_BLOCK_EVENT = re.compile(rb"translate_block tb:\w+, pc:(0x[0-9a-f]+)")


class RegisterOffsets(NamedTuple):
    """Where qemu keeps RIP and RSP, as offsets into its state of a CPU."""

    rip: int
    rsp: int


class Emulation(NamedTuple):
    qemu: str
    cpu: str
    offsets: RegisterOffsets
    #: The file to open in place of /proc/cpuinfo.
    cpuinfo: str = "/proc/cpuinfo"
    #: See untrapped.py. With `reads_blocks`, such an instruction ends the run as a fatal fault.
    untrapped: re.Pattern[bytes] | None = None
    reads_blocks: bool = False

    @property
    def arguments(self) -> list[str]:
        events = "trace:user_queue_signal" + (",trace:translate_block" if self.reads_blocks else "")
        return [self.qemu, "-cpu", self.cpu, "-d", events]


class Run(NamedTuple):
    #: The command's exit status; minus the signal that ended it.
    status: int
    output: bytes
    timed_out: bool
    #: These three are as in Traps.
    fatal: list[Fault]
    caught: list[Fault]
    doubtful: list[Fault]
    #: Programs that were still there after the command had ended, and were killed.
    left_running: list[str]
    #: `NAME=value` of each variable that forced a kernel choice in some process.
    forced: list[str]
    #: What the guards ask for in the processes that exited as a guard does.
    guarded: Features
    #: Each distinct choice of tier that some process made.
    choices: frozenset[Choice]
    #: Some process had a file with the bytes of an instruction that qemu fails to trap.
    may_hide_a_fault: bool
    #: In a native run, the files that its processes had mapped when they ended.
    mapped: list[str]


class Supervisor:
    def __init__(self, command: Command, emulation: Emulation | None) -> None:
        """Without an emulation, the command runs on the real CPU."""
        self._command = command
        self._emulation = emulation
        self._traps = Traps()
        self._forced: set[str] = set()
        self._choices: set[Choice] = set()
        self._guarded: Features = frozenset()
        self._may_hide_a_fault = False
        self._mapped: set[str] = set()
        #: Processes on their way into qemu, from their exec until it opens its log.
        self._restarting: set[int] = set()
        self._error: ArchflagsError | None = None

    def run(self) -> Run:
        root, output = launch(self._command, emulated=self._emulation is not None)
        ptrace.prctl(ptrace.SET_CHILD_SUBREAPER, 1)  # A container's init may never reap orphans.
        self._tree = tree = Tree(root, self._command.timeout)
        started = False
        for tid, status in tree.events():
            if os.WIFSTOPPED(status):
                started |= status >> 16 == ptrace.EVENT_EXEC
                self._resume(Thread(tid), status >> 16, os.WSTOPSIG(status))
            else:
                self._ended(tid, status)
        printed = output.finish()
        if self._error:
            raise self._error
        if self._command.input:
            self._command.input.check()
        if not (started or tree.timed_out):
            cause = f"cannot run {self._command.arguments[0]}: {printed.decode(errors='replace')}"
            raise ArchflagsError(
                cause, "Give an x86-64 program, or a script with a working #! line."
            )
        traps = self._traps
        return Run(
            status=tree.status or 0,
            output=printed,
            timed_out=tree.timed_out,
            fatal=traps.fatal,
            caught=traps.caught,
            doubtful=traps.doubtful,
            left_running=tree.left_running,
            forced=sorted(self._forced),
            guarded=self._guarded,
            choices=frozenset(self._choices),
            may_hide_a_fault=self._may_hide_a_fault,
            mapped=sorted(self._mapped),
        )

    def _resume(self, thread: Thread, event: int, number: int) -> None:
        try:
            self._stopped(thread, event, number)
        except OSError as error:
            if event != ptrace.EVENT_EXIT and thread.is_at(event):
                self._fail(cannot_follow(f"process {thread.tid}: {error.strerror}"))
        if event == ptrace.EVENT_STOP and number != signal.SIGTRAP:
            request, deliver = ptrace.LISTEN, 0  # Job control: it stays stopped until SIGCONT.
        else:
            request, deliver = ptrace.CONT, 0 if event else number
        with suppress(ProcessLookupError):
            thread.request(request, deliver)

    def _stopped(self, thread: Thread, event: int, number: int) -> None:
        if event == ptrace.EVENT_SECCOMP:
            self._calling(thread)
        elif event == ptrace.EVENT_EXEC:
            self._loaded(thread)
        elif event == ptrace.EVENT_EXIT:
            self._exiting(thread)
        elif not event and not self._emulation and thread.signal_code() > 0:
            self._traps.raised(thread, number, lambda: _real_pointers(thread))

    def _exiting(self, thread: Thread) -> None:
        self._traps.exiting(thread)
        if thread.event_message() == _GUARD_EXIT:
            self._guarded |= guarded_features(thread)
        if self._emulation is None:
            self._mapped.update(file for *_, file in thread.mapped_files())
        elif self._emulation.untrapped and not self._may_hide_a_fault:
            self._may_hide_a_fault = untrapped.is_in_files(self._emulation.untrapped, thread)

    def _loaded(self, thread: Thread) -> None:
        # qemu's own start, which may be a wrapper script with children.
        if self._restarting.intersection(self._tree.lineage[thread.tid]):
            return
        if (former := thread.event_message()) != thread.tid:
            self._tree.drop(former)  # A thread that calls exec takes over the process's id.
        self._traps.forget(thread.tid)
        program = reexec.program_path(thread)
        self._tree.programs[thread.tid] = os.fsdecode(program)
        self._forced.update(forcing_among(map(os.fsdecode, reexec.strings(thread, "environ"))))
        if self._emulation is None or reexec.only_inspects(thread, program):
            return
        if self._command.runs_natively(os.fsdecode(program)):
            return
        if not reexec.is_x86_64(thread):
            cause = f"{os.fsdecode(program)} is not an x86-64 program"
            self._fail(cannot_follow(cause, "Leave it out of the command."))
            return
        words = self._emulation.arguments
        log_command([*words, *map(os.fsdecode, reexec.strings(thread, "cmdline"))])
        reexec.restart_under(thread, [*map(os.fsencode, words), b"-D", syscalls.LOG_NAME], program)
        self._restarting.add(thread.tid)

    def _calling(self, thread: Thread) -> None:
        call = syscalls.Call(thread)
        if call.tells_tier:
            self._choices.update(filter(None, [read_choice(call.take_text())]))
        elif self._emulation is None or not (call.writes_log or call.opens):
            return  # The program's own filter stopped it.
        elif call.writes_log:
            self._logged(thread, call.take_text(), self._emulation)
        elif (name := call.file_name()) == syscalls.LOG_NAME:
            call.open_log()
            self._restarting.difference_update(self._tree.lineage[thread.process()])
        elif name == b"/proc/cpuinfo":
            call.open_instead(self._emulation.cpuinfo)

    def _logged(self, thread: Thread, text: bytes, emulation: Emulation) -> None:
        if event := _FAULT_EVENT.search(text):
            self._faulted(thread, int(event[2]), int(event[1], 16), emulation.offsets)
        elif emulation.untrapped and (event := _BLOCK_EVENT.search(text)):
            address = untrapped.find_in_block(emulation.untrapped, thread, int(event[1], 16))
            if address is not None:
                self._traps.fatal.append(self._traps.fault_at(thread, address))
                self._tree.kill()

    def _faulted(self, thread: Thread, number: int, state: int, offsets: RegisterOffsets) -> None:
        def pointers() -> tuple[int, int]:
            return thread.read_word(state + offsets.rip), thread.read_word(state + offsets.rsp)

        self._traps.raised(thread, number, pointers)

    def _ended(self, tid: int, status: int) -> None:
        program = self._tree.programs.get(tid)
        if tid in self._restarting and os.WIFEXITED(status):
            hint = "qemu must be in reach of every process: none can be followed into a chroot."
            self._fail(cannot_follow(f"qemu did not start for {program}", hint))
        self._restarting.discard(tid)
        explained = self._traps.ended(tid, status)
        if not explained and program and os.waitstatus_to_exitcode(status) == -signal.SIGILL:
            self._traps.fatal.append(Fault(program, None, None, None))

    def _fail(self, error: ArchflagsError) -> None:
        self._error = self._error or error
        self._tree.kill()


def _real_pointers(thread: Thread) -> tuple[int, int]:
    registers = thread.registers()
    return registers.rip, registers.rsp
