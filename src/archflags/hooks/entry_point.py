"""archflags' metadata, with the entry point that its wheel cannot declare.

pkg_resources takes the hyphens in the group's name for an error. With the group in the wheel, pip
could not install archflags on Python 3.10, and no program that uses pkg_resources could list the
plugins of an environment that has it. So _archflags_startup.py offers it to importlib.metadata.
"""

from __future__ import annotations

from importlib.metadata import Distribution, distributions
from typing import Any

_DECLARATION = """
[scikit-build-core.config.override]
archflags = archflags.hooks.scikit_build_core:override
"""


class _WithEntryPoint(Distribution):
    def __init__(self, installed: Distribution) -> None:
        self._installed = installed

    def read_text(self, filename: str) -> str | None:
        text = self._installed.read_text(filename)
        return f"{text}{_DECLARATION}" if filename == "entry_points.txt" else text

    def locate_file(self, path: Any) -> Any:
        return self._installed.locate_file(path)


def with_entry_point() -> list[Distribution]:
    return [_WithEntryPoint(installed) for installed in distributions(name="archflags")]
