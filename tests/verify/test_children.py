"""Children stay emulated, and behave as they would without the supervisor."""

import os
import shlex
import subprocess
import sys

import pytest

from support import archflags, fleet_file, need, qemu, run, write
from support.emulation import outcomes, passes, verify

OLD = ["core2"]


def test_bare_qemu_loses_the_child_that_verify_catches(subject):
    command = ["/bin/sh", "-c", '"$0" avx2; exit 0', subject]
    assert qemu("core2duo", *command).returncode == 0
    assert outcomes(["core2", "haswell"], *command) == {
        "core2": "illegal-instruction",
        "haswell": "passed",
    }


@pytest.mark.parametrize(
    "way",
    [
        "SELF thread",
        "SELF spawn SELF avx2",
        "SELF thread-exec SELF avx2",
        "SELF fexecve SELF avx2",
        "SELF from-memory SELF avx2",
        "SELF again avx2",
        "SELF daemon close avx2",
        "env -i SELF avx2",
        "env QEMU_CPU=max SELF avx2",
    ],
)
def test_a_fault_is_found_however_the_child_started(subject, way):
    command = [subject if word == "SELF" else word for word in way.split()]
    result = verify(OLD, *command)["core2"]
    assert result["outcome"] == "illegal-instruction"
    assert result["fault"]["features"] == ["avx2"]


def test_python_subprocess_with_faulthandler(subject):
    code = "import subprocess, sys; subprocess.run(sys.argv[1:], capture_output=True)"
    command = [sys.executable, "-S", "-X", "faulthandler", "-c", code, subject, "avx2"]
    assert outcomes(OLD, *command) == {"core2": "illegal-instruction"}


def test_nested_scripts_get_the_arguments_that_the_kernel_gives(tmp_path, subject):
    inner = f'#!/bin/sh -e\nprintf "[%s]" "$0" "$@"\n{shlex.quote(str(subject))} avx2\n'
    write(tmp_path, {"inner": inner, "outer": "#!./inner one two\n"})
    for script in tmp_path.iterdir():
        script.chmod(0o755)
    result = verify(OLD, "./outer", "", "-cpu", "a b", cwd=tmp_path)["core2"]
    assert result["output"].startswith("[./inner][one two][./outer][][-cpu][a b]")
    assert result["outcome"] == "illegal-instruction"


def test_a_program_sees_its_own_name_and_path(subject):
    assert passes(OLD, subject, "again", "name") == {"core2": f"other name|{subject}\n"}


def test_descriptors_environment_and_long_command_lines_are_untouched(tmp_path):
    script = 'exec 3>file; ls /proc/$$/fd; echo $# "$LD_LIBRARY_PATH" "$QEMU_STRACE" "$LD_X"'
    command = ["sh", "-c", script, *["word"] * 30_000]
    env = {"LD_LIBRARY_PATH": "/a b", "QEMU_STRACE": "1", "LD_X": "a,b"}
    output = passes(OLD, *command, env=env, cwd=tmp_path)["core2"]
    assert output.split() == ["0", "1", "2", "3", "29999", "/a", "b", "1", "a,b"]
    assert (tmp_path / "file").read_text() == ""


def test_a_stopped_child_stays_stopped_until_it_is_continued(tmp_path):
    script = """sh -c ': > ready; kill -STOP $$; echo second' &
    until [ -e ready ]; do :; done; sleep 0.3; echo first
    while kill -CONT $! 2>/dev/null; do sleep 0.1; done"""
    assert passes(OLD, "sh", "-c", script, cwd=tmp_path) == {"core2": "first\nsecond\n"}


def test_every_run_gets_the_same_input_and_its_own_output():
    script = "cat; grep -m1 vendor_id /proc/cpuinfo >&2"
    assert passes(["haswell", "znver2"], "sh", "-c", script, input="hello\n") == {
        "haswell": "hello\nvendor_id\t: GenuineIntel\n",
        "znver2": "hello\nvendor_id\t: AuthenticAMD\n",
    }


def test_input_that_comes_late_is_not_taken_for_none(tmp_path):
    """The producer waits until the run has started, and never closes the pipe."""
    fifo = tmp_path / "started"
    os.mkfifo(fifo)
    producer = ["sh", "-c", 'cat "$0"; echo late; exec sleep 60', fifo]
    with subprocess.Popen(producer, stdout=subprocess.PIPE) as process:
        try:
            command = "sh", "-c", ': > "$0"; read word; echo "$word"', fifo
            assert passes(OLD, *command, stdin=process.stdout) == {"core2": "late\n"}
        finally:
            process.kill()


def test_a_file_as_input_can_be_read_twice(tmp_path):
    with open(write(tmp_path, {"input": "ab"}) / "input") as file:
        assert passes(OLD, "sh", "-c", "cat; cat /dev/stdin", stdin=file) == {"core2": "abab"}


def test_endless_input_is_an_error_only_if_it_is_read(tmp_path):
    with open("/dev/zero") as zeros:
        assert "64 MiB" in refused(tmp_path, "wc", "-c", stdin=zeros)
        assert passes(OLD, "true", stdin=zeros)


def refused(tmp_path, *command, through=(), **options):
    need("qemu-x86_64", "qemu-user")
    fleet = fleet_file(tmp_path, "hosts: [core2]")
    launcher = [*through, sys.executable, "-m", "archflags"]
    done = run(*launcher, "verify", fleet, "--", *command, check=False, **options)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr


def test_a_32_bit_child_is_an_error(tmp_path):
    write(tmp_path, {"old.s": ".globl _start\n_start: mov $1, %eax; xor %ebx, %ebx; int $0x80\n"})
    run(need("gcc"), "-m32", "-nostdlib", "-static", "old.s", "-o", "old", cwd=tmp_path)
    if run("sh", "-c", "./old", cwd=tmp_path, check=False).returncode:
        pytest.skip("this kernel runs no 32-bit programs")
    assert "not an x86-64 program" in refused(tmp_path, "sh", "-c", "./old; true", cwd=tmp_path)


def test_ldd_works_though_it_may_try_the_32_bit_loader():
    assert "libc.so" in passes(OLD, need("ldd", "libc-bin"), "/bin/sh")["core2"]


def test_without_ptrace_it_is_an_error(tmp_path):
    # qemu-user refuses ptrace, as some sandboxes do.
    through = [need("qemu-x86_64", "qemu-user"), "-cpu", "max"]
    assert "ptrace is not permitted" in refused(tmp_path, "true", through=through)


def test_missing_qemu_and_missing_command(tmp_path):
    assert "apt install qemu-user" in refused(tmp_path, "/bin/true", env={"PATH": tmp_path})
    need("qemu-x86_64", "qemu-user")
    assert "cannot run no-such-command" in refused(tmp_path, "no-such-command")


def test_a_wrapped_qemu_works_until_it_stops_starting(tmp_path):
    real = need("qemu-x86_64", "qemu-user")
    wrapper = f'#!/bin/sh\n/bin/true\ncase "$*" in */false) exit 0;; esac\n{real} "$@"\n'
    write(tmp_path, {"qemu-x86_64": wrapper}).joinpath("qemu-x86_64").chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    assert passes(OLD, "echo", "hello", env=env) == {"core2": "hello\n"}
    assert "qemu did not start" in refused(tmp_path, "sh", "-c", "/bin/false; true", env=env)


@pytest.mark.parametrize("timeout", ["0", "nan"])
def test_a_bad_timeout_is_refused(timeout):
    done = archflags("verify", "fleet.yaml", "--timeout", timeout, "--", "true", check=False)
    assert done.returncode == 2
    assert "--timeout" in done.stderr
