"""setuptools' entry points, which classic scikit-build runs too."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from archflags.hooks.reporting import errors_end_the_build
from archflags.hooks.table import find_table

if TYPE_CHECKING:
    from setuptools import Distribution


@errors_end_the_build()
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


@errors_end_the_build()
def find_files(folder: str = "") -> list[str]:
    """`setuptools.file_finders`: what an sdist must hold."""
    # An unpacked sdist has a list of its files, which setuptools drops if a finder finds any.
    table = None if os.path.exists("PKG-INFO") else find_table()
    if table is None:
        return []
    from archflags.hooks import project

    return project.files_for_sdist(project.plan_for(table))
