"""What generated build files call: `python -m archflags.build JOB FLEET [OUTPUT]`.

It stands apart from the command line, which takes several times as long to start. CMake modules
that users have committed import it by this name to find a Python that has archflags.
"""

from __future__ import annotations

import sys
from pathlib import Path

from archflags.enforce.choice import chosen_fleet
from archflags.files import write_text
from archflags.plan.resolve import load_plan
from archflags.process import prepare_process
from archflags.reporting import exit_on_error
from archflags.templating import fill


def _run(job: str, fleet: str, output: str = "") -> None:
    if job == "module":
        from archflags.emit.cmake import generate_local

        chosen = chosen_fleet(Path(fleet))
        write_text(
            Path(output), generate_local(load_plan(chosen)) if chosen else fill("cmake/off.cmake")
        )
    elif job == "refresh":
        from archflags.launcher.install import install

        install(load_plan(Path(fleet)))


if __name__ == "__main__":
    prepare_process()
    with exit_on_error():
        _run(*sys.argv[1:])
