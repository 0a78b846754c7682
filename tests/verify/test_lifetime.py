"""Runs go in parallel, end when they should, and leave nothing behind."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from archflags.verify.launch import OUTPUT_LIMIT
from support import fleet_file, need
from support.emulation import passes, verify

HANG = '"$0" daemon pid pids hang; exec "$0" pid pids hang'


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def pids(folder):
    return (folder / "pids").read_text().split() if (folder / "pids").exists() else []


def is_alive(pid):
    try:
        return "State:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def test_a_hang_ends_at_the_timeout_with_the_whole_tree(tmp_path, subject):
    command = ["sh", "-c", f"echo so far; {HANG}", subject]
    result = verify(["core2"], *command, options=["--timeout", "3"], cwd=tmp_path)["core2"]
    assert (result["outcome"], result["output"]) == ("timed-out", "so far\n")
    assert len(pids(tmp_path)) == 2
    assert not any(map(is_alive, pids(tmp_path)))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupt_leaves_nothing_behind(tmp_path, subject, number):
    need("qemu-x86_64", "qemu-user")
    fleet = fleet_file(tmp_path, "hosts: [core2, haswell]")
    with subprocess.Popen(
        [sys.executable, "-m", "archflags", "verify", fleet, "--", "sh", "-c", HANG, subject],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            eventually(lambda: len(pids(tmp_path)) == 4)  # Both runs are under way at once.
        finally:
            process.send_signal(number)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode not in (0, 1)
    eventually(lambda: not any(map(is_alive, pids(tmp_path))))


def test_an_idle_daemon_is_killed_and_named(tmp_path, subject):
    result = verify(["core2"], subject, "daemon", "pid", "pids", "hang", cwd=tmp_path)["core2"]
    assert result["outcome"] == "passed"
    assert result["reasons"] == [f"Killed what the command left running: {subject}"]
    assert not is_alive(*pids(tmp_path))


def test_only_the_end_of_a_flood_is_kept():
    output = passes(["core2"], "sh", "-c", "head -c 5000000 /dev/zero; printf end")["core2"]
    assert len(output) == OUTPUT_LIMIT and output.endswith("end")
