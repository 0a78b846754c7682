import sys
from pathlib import Path

import pytest

from archflags.errors import ArchflagsError
from archflags.fleet.machine import this_host
from archflags.hooks.project import plan_for
from archflags.hooks.table import find_table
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


def test_an_sdist_without_its_fleet_says_how_to_build_it(tmp_path, monkeypatch):
    write(tmp_path, {"pyproject.toml": TABLE, "PKG-INFO": ""})
    with pytest.raises(ArchflagsError, match="Set ARCHFLAGS_FLEET"):
        plan_for(find_table())
    monkeypatch.setenv("ARCHFLAGS_FLEET", "this-machine")
    assert plan_for(find_table()).common == this_host().features


def test_on_another_architecture_the_build_is_left_alone(tmp_path, monkeypatch):
    write(tmp_path, {"pyproject.toml": TABLE, "fleet.yaml": CORE2})
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    assert plan_for(find_table()) is None


_ALL_HOOKS = """
import os, sys
before = dict(os.environ)
import runpy
from archflags.hooks import setuptools, startup
def report(*_, **__):
    print(os.environ != before, *sys.modules, flush=True)
    os._exit(0)
runpy.run_path = report
startup.start("setup.py"), setuptools.finalize(None), report()
"""


def test_without_the_table_the_hooks_do_and_load_nothing(tmp_path):
    write(tmp_path, {"pyproject.toml": '[project]\nname = "x"'})
    result = run(sys.executable, "-c", _ALL_HOOKS)
    words = result.stdout.split()
    assert (words[:1], result.stderr) == (["False"], "")
    assert not {"tomllib", "tomli", "yaml", "archflags.plan"} & set(words)


def test_with_the_table_they_load_nothing_heavy(tmp_path):
    write(tmp_path, {"pyproject.toml": TABLE, "fleet.yaml": CORE2})
    words = run(sys.executable, "-c", _ALL_HOOKS).stdout.split()
    assert words[:1] == ["True"]
    assert not {"typer", "jinja2", "numpy", "cpuinfo"} & set(words)
