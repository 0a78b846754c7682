"""The `cmake.module` entry point, which scikit-build-core imports just before it runs CMake.

It makes `include(ArchFlags)` resolve, and is the last place to notice that no hook has run.
"""

from __future__ import annotations

import os
from importlib.util import module_from_spec, spec_from_file_location

from archflags.hooks.table import find_table, table_error
from archflags.reporting import exit_on_error
from archflags.templating import TEMPLATES

# scikit-build-core wants a package, of which it uses only the folder.
_spec = spec_from_file_location("archflags_cmake", TEMPLATES / "cmake" / "__init__.py")
PACKAGE = _spec and module_from_spec(_spec)

with exit_on_error():
    if not os.environ.get("ARCHFLAGS_LAUNCHERS") and (_table := find_table()):
        from archflags.hooks import project

        if not project.in_charge and project.plan_for(_table):
            raise table_error(
                "the hook did not run, so this build would ignore the fleet",
                'Set build-backend = "archflags.backend", and backend = "scikit_build_core.build" '
                "in this table. That works with any frontend, and needs no .pth file.",
            )
