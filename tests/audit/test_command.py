"""The command as users meet it: report, JSON and exit status."""

import json
import sys

import pytest

from archflags.audit.report import text_report
from support import archflags, fleet_file, run, write
from support.binaries import LOOP, V1, V3, audited, build, host, wheel

FLEET = """
hosts:
  - {name: old, cpu: nehalem, count: 3}
  - {name: new, cpu: haswell, os: debian-13}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("with spaces ")
    fleet_file(folder, FLEET)
    build(folder / "dist/libplain.so.1", LOOP)
    build(folder / "dist/libwide.so", LOOP, f"-march={V3}")
    (folder / "dist/libplain.so").symlink_to("libplain.so.1")
    build(folder / "lto.o", LOOP, "-flto")
    return write(folder, {"dist/README": "", "dist/x.py": "", "empty/x.txt": ""})


def audit(folder, *arguments):
    return archflags("audit", "fleet.yaml", *arguments, cwd=folder, check=False)


def test_the_report_leads_with_the_verdict(folder):
    result = audit(folder, "dist")
    assert result.returncode == 1
    assert result.stdout.startswith("likely-fails: 1 of 2 files, on 3 of 4 hosts\n")
    for words in ("in top", "-march=x86-64-v3", "ok on new", "old: no os", "Skipped 2 files"):
        assert words in result.stdout


def test_json(folder):
    document = json.loads(audit(folder, "dist", "--format", "json").stdout)
    assert (document["schema"], document["skipped"]) == (1, 2)
    assert [(row["file"], row["host"], row["verdict"]) for row in document["results"]] == [
        ("dist/libplain.so.1", "old", "ok"),
        ("dist/libplain.so.1", "new", "ok"),
        ("dist/libwide.so", "old", "likely-fails"),
        ("dist/libwide.so", "new", "ok"),
    ]
    failing = document["results"][2]
    assert failing["evidence"][0]["function"] == "top" and "avx" in failing["reasons"][0]
    assert "instructions alone" in failing["notes"][0]


def test_unknown_gates_only_when_strict(folder):
    assert [audit(folder, "lto.o", *more).returncode for more in ([], ["--strict"])] == [0, 1]


@pytest.mark.parametrize(
    ("path", "words"),
    [("absent", "no such file"), ("fleet.yaml", "not an ELF file"), ("empty", "nothing to audit")],
)
def test_bad_input(folder, path, words):
    result = audit(folder, path)
    assert (result.returncode, result.stdout) == (2, "") and words in result.stderr


def test_a_damaged_file_in_a_folder_does_not_hide_the_others(folder, tmp_path):
    (tmp_path / "cut.so").write_bytes((folder / "dist/libwide.so").read_bytes()[:5000])
    result = audit(folder, tmp_path, "dist")
    assert result.returncode == 2 and "cut.so: truncated or malformed" in result.stderr
    assert "unknown on old, new" in result.stdout and "libwide.so" in result.stdout


def test_without_the_extra_it_says_what_to_install(folder):
    script = (
        "import sys; sys.modules['iced_x86'] = None; from archflags.cli.main import main; main()"
    )
    result = run(
        sys.executable, "-c", script, "audit", "fleet.yaml", "dist", cwd=folder, check=False
    )
    assert result.returncode == 2 and "archflags[audit]" in result.stderr


def test_the_report_stays_short(folder, tmp_path):
    """With enough bytes to be shared between processes, and a name that would steer a terminal."""
    members = {f"p/\x1b[2J{number}.so": folder / "dist/libwide.so" for number in range(200)}
    hosts = [host(V1 if number % 2 else V3, name=f"h{number}") for number in range(10_000)]
    found = audited(wheel(tmp_path / "p.whl", members), hosts=hosts)
    text = text_report(found, lambda text, _: text)
    assert len(found.kinds) == 2 and len(found.results[0].outcomes[1].findings) == 200
    assert len(text.splitlines()) < 15 and "199 more" in text and "\x1b" not in text
