"""setuptools' entry points, which classic scikit-build runs too."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from archflags.hooks.table import find_table
from archflags.reporting import exit_on_error

if TYPE_CHECKING:
    from setuptools import Distribution


@exit_on_error()
def finalize(distribution: Distribution) -> None:
    """`setuptools.finalize_distribution_options`: runs inside setup(), before any command."""
    table = find_table()
    if table is None:
        return
    import sysconfig

    from archflags.hooks import project

    # setuptools falls back on the compilers that built Python. A full path passes the shims by.
    for name in ("CC", "CXX"):
        if os.path.isabs(default := sysconfig.get_config_var(name) or ""):
            os.environ.setdefault(name, default)
    plan = project.plan_for(table)
    project.hold(plan)
    project.announce(table, plan)


@exit_on_error()
def find_files(folder: str = "") -> list[str]:
    """`setuptools.file_finders`: what an sdist must hold."""
    # An unpacked sdist has a list of its files, which setuptools drops if a finder finds any.
    table = None if os.path.exists("PKG-INFO") else find_table()
    if table is None:
        return []
    from archflags.hooks import project

    return project.files_for_sdist(project.plan_for(table))
