"""The manual's examples run, and its links lead somewhere."""

import re
import shutil
import subprocess
import sys
import textwrap

import pytest

from archflags.plan.resolve import load_plan
from support import EXAMPLES, ROOT, archflags, fleet_file, need, run, write

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

# These need other machines or a download, take minutes, or are what runs this test.
NOT_RUN = re.compile(r"\bssh |\bsinfo |\bdocker |-m benchmarks|\.venv/|setup\.py|Extension\(")

TOOLS = {
    "archflags verify": ("qemu-x86_64", "qemu-user"),
    "examples/cmake": ("g++",),
    "make": ("make",),
    "cargo build": ("cargo",),
    "go build": ("go", "golang-go"),
}

# What the pages assume that a reader has.
PROJECT = {
    "fleet.yaml": "hosts: [core2, haswell]\n",
    "src/main.c": "int main(void) { return 0; }\n",
    "Makefile": "main: src/main.c\n\t$(CC) -march=native $< -o $@\n",
    "configure": "#!/bin/sh\n",
    "app.py": "",
    "deploy.sh": "#!/bin/sh\n",
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.18)\nproject(p C)\n"
    "add_executable(p src/main.c)\n",
    "meson.build": "project('p', 'c')\nexecutable('p', 'src/main.c')\n",
    "Cargo.toml": '[package]\nname = "p"\nversion = "0.1.0"\n',
    "src/main.rs": "fn main() {}\n",
    "go.mod": "module p\n",
    "main.go": "package main\nfunc main() {}\n",
    "captures/a.txt": "flags : fpu cx8 cmov mmx fxsr sse sse2 lm pni\n",
}


def blocks(page, language):
    found = re.findall(rf"(?ms)^( *```{language}\n.*?)^ *```$", page.read_text("utf-8"))
    return [textwrap.dedent(block).partition("\n")[2] for block in found]


def pages_with(*languages):
    pages = [page for page in PAGES if any(blocks(page, language) for language in languages)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def script_of(block):
    """The block, where a line whose comment says `fails` must exit with 1."""
    private = block.replace("pip install", 'pip install --target "$PYTHONPATH"')
    lines = [line for line in private.splitlines() if "# downloads" not in line]
    return re.sub(r"(?m)^(.*?) +# fails.*", r"\1 && exit 1; [ $? = 1 ]", "\n".join(lines))


@pages_with("sh", "python")
def test_the_commands_run(page, tmp_path):
    write(tmp_path, PROJECT)
    for program in ("configure", "deploy.sh"):
        (tmp_path / program).chmod(0o755)
    shutil.copytree(EXAMPLES, tmp_path / "examples", ignore=shutil.ignore_patterns("build", "dist"))
    env = {"PYTHONPATH": tmp_path / "site"}
    for language, interpreter in {"sh": ("sh", "-ec"), "python": (sys.executable, "-c")}.items():
        for script in map(script_of, blocks(page, language)):
            if NOT_RUN.search(script):
                continue
            for words, tool in TOOLS.items():
                if words in script:
                    need(*tool)
            run(*interpreter, script, cwd=tmp_path, env=env, stdin=subprocess.DEVNULL)


@pages_with("yaml")
def test_the_fleets_resolve(page, tmp_path):
    write(tmp_path, PROJECT)
    for block in blocks(page, "yaml"):
        is_playbook = block.lstrip().startswith(("- ", "#"))
        if not is_playbook:
            text = block if "hosts:" in block else f"hosts: [core2]\n{block}"
            assert load_plan(fleet_file(tmp_path, text)).fleet.hosts


def test_the_readme_shows_the_real_report():
    [shown] = blocks(PAGES[0], "text")
    assert archflags("resolve", EXAMPLES / "cmake/fleet.yaml").stdout.startswith(shown)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(
        r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")
    ):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in headings]
