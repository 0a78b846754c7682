"""A PEP 517 backend that holds another to the fleet, with any frontend.

    [build-system]
    build-backend = "archflags.backend"

    [tool.archflags]
    fleet = "fleet.yaml"
    backend = "mesonpy"

Frontends ask which optional hooks exist, so this module has exactly those of the wrapped backend.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from archflags.hooks.backends import HOOK_PREFIXES, held_hook, load_backend
from archflags.hooks.table import find_table, table_error
from archflags.reporting import exit_on_error


@exit_on_error()
def __getattr__(name: str) -> Callable[..., Any]:
    if not name.startswith(HOOK_PREFIXES):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    table = find_table()
    if table is None or table.backend is None or table.backend == __name__:
        raise table_error(
            f"{__name__} needs the name of the backend that it wraps",
            'Under [tool.archflags], write fleet = "fleet.yaml" and, say, backend = "mesonpy".',
            "backend",
        )
    return held_hook(table, name, getattr(load_backend(table.backend), name))
