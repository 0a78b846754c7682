"""What archflags_startup.pth runs when Python starts. It imports nothing until a build needs it.

This lies outside the package because pip swaps sys.path after .pth files are read: only later is
it known which archflags, if any, the build has.
"""

import os
import sys

_HOOK = r"(?:get_requires_for_|prepare_metadata_for_)?build_(?:wheel|editable|sdist)"


class _EntryPointFinder:
    """Adds scikit-build-core's entry point to ours. archflags.hooks.entry_point says why."""

    @staticmethod
    def find_spec(*_: object, **__: object) -> None:
        return None

    @staticmethod
    def find_distributions(context: object = None) -> list[object]:
        # Entry points come from a search of all of sys.path.
        if getattr(context, "name", None) or getattr(context, "path", sys.path) is not sys.path:
            return []
        try:
            from archflags.hooks.entry_point import with_entry_point
        except ModuleNotFoundError:
            return []
        return [*with_entry_point()]


def _call_in(event: str, subject: str) -> str | None:
    """pip and build run a script with a hook's name; uv runs code that calls the hook."""
    import re

    if event == "cpython.run_command":
        found = re.search(rf"backend(?:\.|, \")({_HOOK})\b", subject)
    elif os.path.basename(subject) == "setup.py":
        return "setup.py"
    else:
        found = re.fullmatch(f"({_HOOK})", "".join(sys.argv[1:2]))
    return found[1] if found else None


def _on_event(event: str, details: tuple[str, ...]) -> None:
    """Starts the hook before a setup.py's first line, where no entry point has run yet."""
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
        if b"\n[tool.archflags]" in b"\n" + data:
            sys.exit(
                "archflags: error: pyproject.toml: this isolated build has no archflags to read "
                '[tool.archflags]\n  Add "archflags @ git+URL" to build-system.requires.'
            )
    else:
        start(call)


# Of two distributions with one name, the first counts.
sys.meta_path.insert(0, _EntryPointFinder)
if any("build_" in word or word.endswith("setup.py") for word in sys.orig_argv[1:]):
    sys.addaudithook(_on_event)
