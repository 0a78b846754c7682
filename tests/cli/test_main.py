"""Odd folders, streams and outputs get a result or a clear error, and never a traceback."""

import os
import subprocess
import sys

import pytest

from support import archflags, fleet_file, run, write

FLEET = 'hosts: [{name: "köln", cpu: haswell}]\n'
ARCHFLAGS = f"{sys.executable} -m archflags"


def test_a_folder_in_latin_1_keeps_its_name(tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    write(folder, {"fleet.yaml": FLEET, "a.c": "int main(void) { return 0; }"})
    command = [sys.executable, "-m", "archflags", "resolve", folder / "fleet.yaml"]
    assert b"caf\xe9/fleet.yaml" in subprocess.check_output(command)
    build = ("exec", "fleet.yaml", "--", "cc", "-march=native", "a.c")
    assert "checked 1 file" in archflags(*build, cwd=folder).stderr


def test_a_host_name_that_the_terminal_cannot_show(tmp_path):
    done = archflags("resolve", fleet_file(tmp_path, FLEET), env={"PYTHONIOENCODING": "ascii"})
    assert "k\\xf6ln" in done.stdout


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        ("resolve fleet.yaml >&-", 0, ""),
        ("exec fleet.yaml -- true <&- >&-", 0, "not checked"),
        ("flags fleet.yaml >/dev/full", 2, "No space left"),
        ("emit cmake fleet.yaml -o /", 2, "not a regular file"),
        ("emit cmake fleet.yaml -o CMakeLists.txt", 2, "archflags did not write it"),
        ("emit env fleet.yaml -o fleet.yaml", 2, "archflags did not write it"),
    ],
)
def test_streams_and_outputs(tmp_path, words, status, said):
    files = {"fleet.yaml": FLEET, "CMakeLists.txt": "project(mine)\n"}
    done = run("sh", "-c", f"{ARCHFLAGS} {words}", cwd=write(tmp_path, files), check=False)
    assert (done.returncode, said in done.stderr) == (status, True), done.stderr
    assert "Traceback" not in done.stderr
    assert {name: (tmp_path / name).read_text() for name in files} == files


def test_old_records_of_links_are_cleared_away(tmp_path):
    write(tmp_path, {"fleet.yaml": FLEET, "a.c": "int main(void) { return 0; }"})
    options = {"cwd": tmp_path, "env": {"XDG_CACHE_HOME": tmp_path / "cache"}}
    archflags("exec", "fleet.yaml", "--", "cc", "a.c", **options)
    for record in tmp_path.glob("cache/*/*/links/*"):
        os.utime(record, (0, 0))
    assert list(tmp_path.glob("cache/*/*/links/a.out*"))
    archflags("exec", "fleet.yaml", "--", "true", **options)
    assert not list(tmp_path.glob("cache/*/*/links/a.out*"))


@pytest.mark.parametrize(("typed", "offered"), [("res", "resolve"), ("emit me", "meson")])
def test_the_shell_completes(typed, offered):
    words = {"COMP_WORDS": f"archflags {typed}", "COMP_CWORD": len(typed.split())}
    done = archflags(env={"_ARCHFLAGS_COMPLETE": "complete_bash", **words})
    assert done.stdout.split() == [offered]
