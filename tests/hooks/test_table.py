import sys
from pathlib import Path

import pytest

from archflags.errors import ArchflagsError
from archflags.hooks.project import files_for_sdist, plan_for
from archflags.hooks.table import find_table, unwatched_by_uv
from support import run, write
from support.python_builds import CORE2, TABLE


@pytest.fixture(autouse=True)
def in_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        TABLE.replace("\n", "\r\n"),
        '[tool]\narchflags = { fleet = "fleet.yaml" }',
        'tool.archflags.fleet = "fleet.yaml"',
        "[ tool . 'archflags' ]\nfleet='fleet.yaml'",
    ],
)
def test_any_spelling_of_toml_opts_in(text):
    Path("pyproject.toml").write_bytes(text.encode())
    assert find_table().fleet == Path("fleet.yaml")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "not even TOML",
        '[build-system]\nrequires = ["archflags"]',
        '[tool.cibuildwheel.environment]\nARCHFLAGS = "-arch x86_64"\n[tool.ship]\nfleet = "a"',
        "# [tool.archflags]",
    ],
)
def test_other_projects_have_no_table(text):
    Path("pyproject.toml").write_text(text)
    assert find_table() is None


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ('\n[tool.archflags]\nflete = "f"', 3, "Did you mean fleet?"),
        (TABLE + 'Backend = "x"', 3, "Did you mean backend?"),
        ("\n[tool.archflags]\n", 2, "names no fleet"),
        ('[tool.archflags]\nfleet = ["a"]', 2, 'Write fleet = "fleet.yaml"'),
        ('[tool.archflags]\nfleet = ""', 2, 'Write fleet = "fleet.yaml"'),
        ('[[tool.archflags]]\nfleet = "a"', 1, "not a table"),
        *(
            (f'\n[{name}]\nfleet = "a"', 2, f"unknown table [{name}]")
            for name in ("tool.archflag", "tool.arch-flags", "tool.ArchFlags", "tools.archflags")
        ),
        ('[archflags]\nfleet = "a"', 1, "unknown table [archflags]"),
        ("[tool.archflags]\nfleet = fleet.yaml", None, "line 2"),
        (TABLE, 2, "fleet.yaml is missing"),
    ],
)
def test_a_mistake_is_an_error(text, line, words):
    Path("pyproject.toml").write_text(text)
    with pytest.raises(ArchflagsError) as caught:
        plan_for(find_table())
    assert (str(caught.value.file), caught.value.line) == ("pyproject.toml", line)
    assert words in str(caught.value)


@pytest.mark.parametrize("files", [{}, {"fleet.yaml": "hosts: [{capture: captures/*.txt}]"}])
def test_an_sdist_without_the_fleet_or_a_capture_says_so(tmp_path, files):
    write(tmp_path, {"pyproject.toml": TABLE, "PKG-INFO": "", **files})
    with pytest.raises(ArchflagsError, match="An sdist must hold"):
        plan_for(find_table())


def test_files_outside_the_project_stay_out_of_its_sdist(tmp_path, monkeypatch):
    capture = "flags : fpu sse sse2 lm pni\n"
    fleet = "hosts: [{capture: [../in.txt, ../../out.txt]}]"
    table = TABLE.replace("fleet.yaml", "ci/fleet.yaml")
    files = {"p/pyproject.toml": table, "p/ci/fleet.yaml": fleet, "p/in.txt": capture}
    monkeypatch.chdir(write(tmp_path, {**files, "out.txt": capture}) / "p")
    assert files_for_sdist(plan_for(find_table())) == ["ci/fleet.yaml", "in.txt"]


@pytest.mark.parametrize(
    ("settings", "lock", "unwatched"),
    [
        ("", False, []),
        ("", True, ["fleet.yaml", "ci/a.txt"]),
        ('cache-keys = ["./fleet.yaml", { git = true }]', False, ["ci/a.txt"]),
        ('cache-keys = [{ file = "**/*.yaml" }, { file = "ci/*" }]', True, []),
    ],
)
def test_files_that_uv_does_not_watch(tmp_path, settings, lock, unwatched):
    write(tmp_path, {"pyproject.toml": f"{TABLE}[tool.uv]\n{settings}"})
    if lock:
        Path("uv.lock").touch()
    assert unwatched_by_uv(find_table(), ["fleet.yaml", "ci/a.txt"]) == unwatched


_ALL_HOOKS = """
import os, sys
before = dict(os.environ)
from archflags.hooks import setuptools, startup
setuptools.finalize(None), startup.start("setup.py")
print(bool(setuptools.find_files()), os.environ != before, *sys.modules)
"""


def test_without_the_table_the_hooks_do_and_load_nothing(tmp_path):
    write(tmp_path, {"pyproject.toml": '[project]\nname = "x"'})
    result = run(sys.executable, "-c", _ALL_HOOKS)
    words = result.stdout.split()
    assert (words[:2], result.stderr) == (["False"] * 2, "")
    assert not {"tomllib", "tomli", "yaml", "archflags.plan"} & set(words)


def test_with_the_table_they_load_nothing_heavy(tmp_path):
    write(tmp_path, {"pyproject.toml": TABLE, "fleet.yaml": CORE2})
    words = run(sys.executable, "-c", _ALL_HOOKS).stdout.split()
    assert words[:2] == ["True"] * 2
    assert not {"typer", "jinja2", "numpy", "cpuinfo"} & set(words)
