import ctypes
import os
import platform
import re
import socket
from pathlib import Path

import pytest

from archflags.fleet.capture import parse_capture, read_capture
from support import ROOT, archflags, fleet_file, need, run, write
from support.captures import CORE2, ICELAKE, cpuinfo


@pytest.fixture(scope="module")
def capture():
    return archflags("probe").stdout


@pytest.fixture(scope="module")
def script():
    return archflags("probe", "--script").stdout


def test_the_capture_describes_this_machine(capture):
    host, kernel = parse_capture(capture.encode(), "here"), read_capture(Path("/proc/cpuinfo"))
    assert (host.features, host.identity) == (kernel.features, kernel.identity)
    assert host.os.startswith(platform.freedesktop_os_release()["ID"])
    assert host.runtime.libc == os.confstr("CS_GNU_LIBC_VERSION")
    assert host.notes == ()


def test_the_loader_finds_what_is_listed(capture):
    libraries = parse_capture(capture.encode(), "here").runtime.libraries
    assert {"libc.so.6", "libm.so.6"} <= libraries
    # On a machine with a compiler, libc.so is a linker script and libanl.so a real library.
    for name in ("libc.so", "libm.so", "libanl.so", "libresolv.so", "libz.so", "libz.so.1"):
        try:
            ctypes.CDLL(name)
        except OSError:
            assert name not in libraries
        else:
            assert name in libraries


def test_glibcxx_is_the_highest_version_that_libstdcxx_defines(capture):
    path = run(need("g++"), "-print-file-name=libstdc++.so.6").stdout.strip()
    versions = re.findall(
        r"GLIBCXX_3\.4\.(\d+)", run(need("readelf", "binutils"), "-V", path).stdout
    )
    assert f"\nglibcxx: 3.4.{max(map(int, versions))}\n" in capture


def test_it_holds_nothing_that_identifies_the_host(capture):
    labels = {line.partition(":")[0] for line in capture.splitlines() if line[0] != " "}
    assert labels <= {
        *("archflags capture", "architecture", "vendor_id", "cpu family", "model", "model name"),
        *("flags", "os", "libc", "glibcxx", "versions", "libraries", "end of capture"),
    }
    assert socket.gethostname() not in capture.split()


@pytest.mark.parametrize("shell", ["dash", "bash"])
def test_the_script_on_standard_input_prints_the_same(capture, script, shell):
    result = run(need(shell), input=script)
    assert (result.stdout, result.stderr) == (capture, "")


def test_the_documented_ssh_recipe(capture, script, tmp_path):
    recipe = re.search("xargs .*", (ROOT / "docs/probe.md").read_text())[0]
    ssh = '#!/bin/sh\n[ "$3" = up ] && exec "$4"\n'
    write(
        tmp_path, {"probe.sh": script, "hosts.txt": "up\ndown\n", "ssh": ssh, "captures/.keep": ""}
    )
    (tmp_path / "ssh").chmod(0o755)
    run(
        "sh",
        "-c",
        recipe,
        cwd=tmp_path,
        env={"PATH": f"{tmp_path}:{os.environ['PATH']}"},
        check=False,
    )
    assert (tmp_path / "captures/up.txt").read_text() == capture
    fleet = fleet_file(tmp_path, "hosts: [{capture: captures/*.txt}]")
    assert "down.txt" in archflags("resolve", fleet, check=False).stderr


def test_shellcheck_passes(script):
    run(need("shellcheck"), "--shell=sh", "-", input=script)


def test_a_musl_host_with_only_busybox(script, tmp_path):
    """The script's absolute paths are moved into a made-up Alpine."""
    busybox = need("busybox")
    root = write(
        tmp_path,
        {
            "proc/cpuinfo": cpuinfo(ICELAKE, CORE2, ICELAKE),
            "etc/os-release": 'NAME="Alpine Linux"\nID=alpine\nVERSION_ID=3.19.1\n',
            "etc/ld-musl-x86_64.path": f"{tmp_path}/lib:{tmp_path}/my libs\n",
            "lib/ld-musl-x86_64.so.1": "#!/bin/sh\nprintf 'musl libc\\nVersion 1.2.4\\n' >&2\n",
            "lib/libz.so.1": "\x7fELF\x02",
            "lib/lib32.so.1": "\x7fELF\x01",
            "lib/libscript.so": "INPUT(libz.so.1)",
            "my libs/libstdc++.so.6": "\x7fELF\x02\0GLIBCXX_3.4.9\0GLIBCXX_3.4.32\0GLIBCXX_3.4\0",
        },
    )
    (root / "lib/ld-musl-x86_64.so.1").chmod(0o755)
    (root / "bin").mkdir()
    for tool in ("awk", "cat", "grep", "head", "sed", "sort", "tr", "uname"):
        (root / "bin" / tool).symlink_to(busybox)
    moved = re.sub(r"(?=/proc/|/etc/|/lib/ld-musl|/usr/sbin|(?<=:)/sbin)", str(root), script)
    text = run(busybox, "sh", input=moved, env={"PATH": root / "bin"}).stdout
    host = parse_capture(text.encode(), "alpine")
    assert text.count("flags: ") == 2
    assert (host.level, host.os) == ("x86-64", "alpine-3.19.1")
    assert host.runtime[:3] == ("musl 1.2.4", {"libz.so.1", "libstdc++.so.6"}, "3.4.32")


def test_check_passes_on_a_fleet_that_holds_this_machine(capture, tmp_path):
    write(tmp_path, {"here.txt": capture})
    fleet = fleet_file(tmp_path, "hosts: [{capture: here.txt}]\nbaseline: exact\n")
    assert "runs the baseline" in archflags("probe", "--check", fleet).stdout


def test_check_names_what_this_machine_lacks(tmp_path):
    # No CPU has both XOP and AVX-512.
    fleet = fleet_file(
        tmp_path, "hosts: [{guest: 'Skylake-Server,+sse4a,+fma4,+xop'}]\nrequire: [xop]"
    )
    result = archflags("probe", "--check", fleet, check=False)
    assert result.returncode == 1
    assert re.search("cannot run the baseline.*lacks .*(xop|avx512f)", result.stdout)


def test_bad_input_exits_2(tmp_path):
    for arguments in (["--check", tmp_path / "absent.yaml"], ["--script", "--check", "fleet.yaml"]):
        assert archflags("probe", *arguments, check=False).returncode == 2
