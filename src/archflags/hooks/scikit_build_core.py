"""The `scikit-build-core.config.override` entry point."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from archflags.hooks.table import find_table
from archflags.reporting import exit_on_error

_MOST_PATTERNS = 500

#: Whether this process has had its settings from `override`.
held = False


def _sdist_settings(files: list[str], own: dict[str, Any]) -> dict[str, object]:
    settings: dict[str, object] = {"force-include": {name: name for name in files}}
    # A forced file is stored twice unless it is excluded too. A list replaces the project's own,
    # which overrides can make unknowable; and each pattern is tried on every file of the project.
    if "sdist" not in repr(own.get("overrides")) and len(files) <= _MOST_PATTERNS:
        patterns = ["/" + re.sub(r"[][\\*? ]", r"\\\g<0>", name) for name in files]
        settings["exclude"] = [*own.get("sdist", {}).get("exclude", []), *patterns]
    return settings


@exit_on_error()
def override(*, state: str, env: Mapping[str, str]) -> dict[str, object]:
    """Settings on top of `[tool.scikit-build]`."""
    global held
    held = True
    table = find_table()
    if table is None:
        return {}
    from archflags.build.bridge import write_module
    from archflags.hooks import project

    plan = project.plan_for(table)
    if state in ("wheel", "editable"):
        project.announce(table, plan)

    # The CMake module and the shims each suffice, so either gives way to the project's own setting.
    own = table.document["tool"].get("scikit-build", {})
    mentioned = repr(own)
    defines = {"CMAKE_PROJECT_INCLUDE": write_module(plan).as_posix()}
    settings: dict[str, object] = {
        "cmake": {"define": {name: defines[name] for name in defines if name not in mentioned}},
        "env": {
            name: {"default": value, "force": True}
            for name, value in project.variables_for(plan, env).items()
            if repr(name) not in mentioned
        },
    }
    # scikit-build-core's plugin for hatchling refuses sdist settings.
    if state == "sdist" and "hatchling.build" not in (table.build_backend, table.backend):
        settings["sdist"] = _sdist_settings(project.files_for_sdist(plan), own)
    return settings
