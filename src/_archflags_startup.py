"""Starts the build hook before a setup.py's first line, which may already run a compiler.

No entry point runs that early, so archflags_startup.pth imports this when Python's command line
looks like a build's. It lies outside the package because pip swaps sys.path after .pth files are
read: only when the script starts is it known which archflags, if any, the build has.
"""

from __future__ import annotations

import os
import re
import sys

_HOOK = r"(?:get_requires_for_|prepare_metadata_for_)?build_(?:wheel|editable|sdist)"


def _call_in(event: str, subject: str) -> str | None:
    """pip and build run a script with a hook's name; uv runs code that calls the hook."""
    if event == "cpython.run_command":
        found = re.search(rf"backend(?:\.|, \")({_HOOK})\b", subject)
    elif os.path.basename(subject) == "setup.py":
        return "setup.py"
    else:
        found = re.fullmatch(f"({_HOOK})", "".join(sys.argv[1:2]))
    return found[1] if found else None


def _on_event(event: str, details: tuple[str, ...]) -> None:
    if event not in ("cpython.run_file", "cpython.run_command"):
        return
    call = _call_in(event, details[0])
    if call is None or not os.path.isfile("pyproject.toml"):
        return
    with open("pyproject.toml", "rb") as stream:
        data = stream.read()
    if b"fleet" not in data and b"archflags" not in data:
        return
    try:
        from archflags.hooks.startup import start
    except ModuleNotFoundError as error:
        if error.name != "archflags":
            raise
        if re.search(rb"(?m)^\[tool\.archflags\]", data):
            sys.exit(
                "archflags: error: pyproject.toml: this isolated build has no archflags to read "
                '[tool.archflags]\n  Add "archflags @ git+URL" to build-system.requires.'
            )
    else:
        start(call)


sys.addaudithook(_on_event)
