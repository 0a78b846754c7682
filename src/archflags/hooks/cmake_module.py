"""The `cmake.module` entry point, which scikit-build-core imports just before it runs CMake.

It makes `include(ArchFlags)` resolve, and is the last place to notice that no hook has run.
"""

from __future__ import annotations

import os

from archflags.hooks import scikit_build_core
from archflags.hooks.table import find_table, table_error
from archflags.reporting import exit_on_error

PACKAGE = "archflags.templates.cmake"

with exit_on_error():
    if not (scikit_build_core.held or os.environ.get("ARCHFLAGS_LAUNCHERS")) and find_table():
        raise table_error(
            "the hook did not run, so this build would ignore the fleet",
            'Set build-backend = "archflags.backend", and backend = "scikit_build_core.build" in '
            "this table. That needs neither entry points nor archflags' .pth file.",
        )
