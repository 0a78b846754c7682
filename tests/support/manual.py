"""Running the examples of a manual."""

import re
import shutil
import subprocess
import sys
import textwrap

from support import need, run, write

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
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.18)\nproject(p C)\nenable_testing()\n"
    "add_executable(p src/main.c)\nadd_test(NAME p COMMAND p)\ninstall(TARGETS p)\n",
    "meson.build": "project('p', 'c')\nexecutable('p', 'src/main.c')\n",
    "Cargo.toml": '[package]\nname = "p"\nversion = "0.1.0"\n',
    "src/main.rs": "fn main() {}\n",
    "go.mod": "module p\n",
    "main.go": "package main\nfunc main() {}\n",
    "nodes.json": "Hostname,CPU\nnode-1,Xeon Gold 5320\n",
    "captures/a.txt": "flags : fpu cx8 cmov mmx fxsr sse sse2 lm pni\n",
}


def blocks(page, language):
    found = re.findall(rf"(?ms)^( *```{language}\n.*?)^ *```$", page.read_text("utf-8"))
    return [textwrap.dedent(block).partition("\n")[2] for block in found]


def pages_of(checkout):
    return [checkout / "README.md", *sorted(checkout.glob("docs/*.md"))]


def script_of(block):
    """The block, where a line whose comment says `fails` must exit with 1."""
    private = block.replace("pip install", 'pip install --target "$PYTHONPATH"')
    lines = [line for line in private.splitlines() if "# downloads" not in line]
    return re.sub(r"(?m)^(.*?) +# fails.*", r"\1 && exit 1; [ $? = 1 ]", "\n".join(lines))


def scripts_of(page):
    interpreters = {"sh": ("sh", "-ec"), "python": (sys.executable, "-c")}
    return [
        (*interpreter, script)
        for language, interpreter in interpreters.items()
        for script in map(script_of, blocks(page, language))
        if not NOT_RUN.search(script)
    ]


def run_examples(page, examples, folder):
    write(folder, PROJECT)
    for program in ("configure", "deploy.sh"):
        (folder / program).chmod(0o755)
    shutil.copytree(examples, folder / "examples", ignore=shutil.ignore_patterns("build", "dist"))
    for command in scripts_of(page):
        for words, tool in TOOLS.items():
            if words in command[-1]:
                need(*tool)
        run(*command, cwd=folder, env={"PYTHONPATH": folder / "site"}, stdin=subprocess.DEVNULL)
