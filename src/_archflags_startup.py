"""Starts the build hook before a setup.py or a PEP 517 backend runs. No entry point comes so early.

archflags_startup.pth imports this only where the command line may be a build's. It lies outside the
package because pip swaps sys.path after .pth files are read: only when the script starts is it
known which archflags, if any, the build has.
"""

import os
import sys


def _start_hook(event: str, details: tuple[str, ...]) -> None:
    if event not in ("cpython.run_file", "cpython.run_command"):
        return
    try:
        from archflags.hooks.startup import start
    except ModuleNotFoundError as error:
        if error.name != "archflags":
            raise
        if b"\n[tool.archflags]" in b"\n" + _pyproject:
            sys.exit(
                "archflags: error: pyproject.toml: this isolated build has no archflags to read "
                '[tool.archflags]\n  Add "archflags @ git+URL" to build-system.requires.'
            )
    else:
        start(script=details[0] if event == "cpython.run_file" else "")


if os.path.isfile("pyproject.toml"):
    with open("pyproject.toml", "rb") as _stream:
        _pyproject = _stream.read()
    # A misspelt heading should get its message too.
    if b"archflag" in _pyproject.lower().replace(b"-", b"").replace(b"_", b""):
        sys.addaudithook(_start_hook)
