"""Our own builds: each way of checking the CPU, at each level, by each compiler, in each form."""

import itertools
import subprocess
from pathlib import Path

from archflags.isa.levels import LEVELS
from benchmarks.audit.truth import Case
from benchmarks.common import workspace

SOURCES = Path(__file__).parent / "sources"
STYLES = ("plain", "clones", "branches", "pointers", "context")
FORMS = ("library", "object", "archive", "program", "static")


def _run(*command):
    subprocess.run(list(map(str, command)), check=True)


def build(folder, compiler, style, level, form):
    """The file to audit, and a program that uses it."""
    code, program, main = folder / "code.o", folder / "program", SOURCES / "main.c"
    audited = {
        "library": folder / "libcode.so",
        "object": code,
        "archive": folder / "libcode.a",
    }.get(form, program)
    if not program.exists():
        _run(compiler, "-O3", "-fPIC", f"-march={level}", "-c", SOURCES / f"{style}.c", "-o", code)
        if form == "library":
            _run(compiler, "-shared", "-s", code, "-o", audited)
        elif form == "archive":
            _run("ar", "rcs", audited, code)
        linked = code if audited == program else audited
        _run(compiler, "-O2", "-s", *["-static"] * (form == "static"), main, linked, "-o", program)
    return audited, program


def cases():
    choices = itertools.product(STYLES, FORMS, LEVELS, ("gcc", "clang-14"))
    for style, form, level, compiler in choices:
        name = f"{style}-{form}-{level}-{compiler}"
        audited, program = build(workspace(f"audit/builds/{name}"), compiler, style, level, form)
        yield Case(name, audited, [str(program)])
