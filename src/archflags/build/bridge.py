"""What ArchFlags.cmake and the shims run: `python -m archflags.build.bridge JOB FLEET [OUTPUT]`.

It stands apart from the command line, which takes several times as long to start.
"""

from __future__ import annotations

import sys
from pathlib import Path

from archflags.emit.cmake import generate_local
from archflags.files import write_text
from archflags.plan.model import Plan
from archflags.plan.resolve import load_plan
from archflags.reporting import exit_on_error


def write_module(plan: Plan) -> Path:
    """The CMake module, in the cache: a file for CMAKE_PROJECT_INCLUDE."""
    from archflags.build.cache import fleet_home

    path = fleet_home(plan) / "archflags.cmake"
    write_text(path, generate_local(plan))
    return path


def _run(job: str, fleet: str, output: str = "") -> None:
    plan = load_plan(Path(fleet))
    if job == "module":
        write_text(Path(output), generate_local(plan))
    elif job == "guard":
        from archflags.emit import guard

        write_text(Path(output), guard.generate(plan))
    elif job == "refresh":
        from archflags.build.install import install

        install(plan)


if __name__ == "__main__":
    with exit_on_error():
        _run(*sys.argv[1:])
