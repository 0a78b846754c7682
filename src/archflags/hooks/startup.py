"""Noticing that this Python is about to build the project, and holding that build."""

from __future__ import annotations

import os
import re
import sys
from functools import partial

from archflags.errors import ArchflagsError
from archflags.hooks.table import backend_of, find_table, read_pyproject
from archflags.reporting import exit_on_error

#: The script of pyproject-hooks, through which pip, build, PDM, Poetry and Hatch call a backend.
_HOOK_CALLER = "_in_process.py"


def _names_the_backend() -> bool:
    """uv and tox name the backend on their command line, as does a one-line call of it."""
    try:
        backend = backend_of(read_pyproject()).partition(":")[0]
    except ArchflagsError:
        return False
    imports = re.compile(rf"\b(import|from) {re.escape(backend)}\b")
    return any(word.startswith(backend) or imports.search(word) for word in sys.orig_argv[1:])


@exit_on_error()
def start(script: str) -> None:
    """What _archflags_startup.py calls before the first line of `script`, or of `-c` code."""
    name = os.path.basename(script)
    if name not in ("setup.py", _HOOK_CALLER) and not _names_the_backend():
        return
    table = find_table()
    if table is None:
        return
    from archflags.hooks import backends, project

    if name == "setup.py":
        import glob
        import runpy

        # Running the script from here is the one way to act after its last line too.
        main = partial(runpy.run_path, sys.argv[0], run_name="__main__")
        project.run_setup(table, main, partial(glob.glob, "dist/*"))
        sys.exit()
    elif table.build_backend != backends.WRAPPER:
        backends.hold_in_place(table)
