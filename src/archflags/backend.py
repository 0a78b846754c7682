"""A PEP 517 backend that holds another to the fleet, where no entry point can.

    [build-system]
    build-backend = "archflags.backend"

    [tool.archflags]
    fleet = "fleet.yaml"
    backend = "mesonpy"

Frontends ask which optional hooks exist, so this module has exactly those of the wrapped backend.
"""

from __future__ import annotations

import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from archflags.hooks import project
from archflags.hooks.table import Table, find_table, table_error
from archflags.reporting import exit_on_error

_HOOKS = ("build_", "get_requires_for_build_", "prepare_metadata_for_build_")


def _wrapped_backend() -> tuple[Table, object]:
    table = find_table()
    if table is None or table.backend in (None, __name__):
        raise table_error(
            f"{__name__} needs the name of the backend that it wraps",
            'Under [tool.archflags], write fleet = "fleet.yaml" and, say, backend = "mesonpy".',
            "backend",
        )
    try:
        return table, pkgutil.resolve_name(str(table.backend))
    except (ImportError, AttributeError, ValueError) as error:
        raise table_error(
            f"cannot load the backend {table.backend!r}: {error}",
            "Spell it as for build-backend, and list its package in build-system.requires.",
            "backend",
        ) from None


@exit_on_error()
def __getattr__(name: str) -> Callable[..., Any]:
    if not name.startswith(_HOOKS):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    table, backend = _wrapped_backend()
    hook = getattr(backend, name)

    @exit_on_error()
    def held(*arguments: Any, **options: Any) -> Any:
        plan = project.plan_for(table)
        project.hold(plan)
        if name in ("build_wheel", "build_editable"):
            project.announce(table, plan)
        result = hook(*arguments, **options)
        if name == "build_sdist":
            from archflags.hooks.sdist import complete_sdist

            folder = arguments[0] if arguments else options["sdist_directory"]
            complete_sdist(Path(folder, result), project.files_for_sdist(plan))
        return result

    return held
