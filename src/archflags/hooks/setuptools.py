"""setuptools' entry point, which holds a build that no other hook has noticed."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from archflags.hooks.table import find_table
from archflags.reporting import exit_on_error

if TYPE_CHECKING:
    from setuptools import Distribution


@exit_on_error()
def finalize(distribution: Distribution) -> None:
    """`setuptools.finalize_distribution_options`: runs inside setup(), before any command."""
    if table := find_table():
        from archflags.hooks import project

        commands, made = distribution.run_commands, distribution.dist_files
        held = partial(project.run_setup, table, commands, lambda: [file for *_, file in made])
        distribution.run_commands = exit_on_error()(held)  # type: ignore[method-assign]
