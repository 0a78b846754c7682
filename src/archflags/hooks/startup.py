"""The hook that _archflags_startup.py runs before the first line of a setup.py or a backend."""

from __future__ import annotations

import os

from archflags.hooks.table import find_table
from archflags.reporting import exit_on_error


@exit_on_error()
def start(call: str) -> None:
    """`call` is `setup.py`, or the name of the PEP 517 hook that this process is about to run."""
    table = find_table()
    if table is None:
        return
    # scikit-build-core's entry point does better: it knows the build folder.
    entry_point_runs = not os.environ.get("SKBUILD_NO_ENTRYPOINT_CONFIG")
    if table.build_backend == "scikit_build_core.build" and entry_point_runs and call != "setup.py":
        return
    from archflags.hooks import project

    plan = project.plan_for(table)
    project.hold(plan)
    if call in ("setup.py", "build_wheel", "build_editable"):
        project.announce(table, plan)
