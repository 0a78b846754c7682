"""What the table `[tool.archflags]` adds to a backend's start, beside `archspec cpu`."""

import shutil
import sys
from pathlib import Path

from benchmarks.common import SCRIPTS, print_table, race, workspace

FLEET = Path(__file__).parent.parent / "examples/cmake/fleet.yaml"
PROJECT = '[project]\nname = "example"\nversion = "1"\n[build-system]\nbuild-backend = "{}"\n'
TABLE = '[tool.archflags]\nfleet = "fleet.yaml"\n'
SETUPTOOLS, SCIKIT_BUILD = "setuptools.build_meta", "scikit_build_core.build"


def command(name, backend, table=""):
    """The first call that a frontend makes, in a new project."""
    folder = workspace(f"hooks/{name}")
    (folder / "pyproject.toml").write_text(PROJECT.format(backend) + table)
    shutil.copy(FLEET, folder)
    call = f"import {backend} as backend; backend.get_requires_for_build_wheel()"
    return ["env", "-C", folder, sys.executable, "-c", call]


def main():
    rows = []
    for backend in (SCIKIT_BUILD, SETUPTOOLS):
        commands = {
            "peer": [SCRIPTS / "archspec", "cpu"],
            "plain": command("plain", backend),
            "the `.pth` file": command("table", backend, TABLE),
            "`archflags.backend`": command(
                "wrapped", "archflags.backend", f'{TABLE}backend = "{backend}"\n'
            ),
        }
        seconds = {name: cost.seconds for name, cost in race(commands).items()}
        peer, plain = seconds.pop("peer"), seconds.pop("plain")
        for way, held in seconds.items():
            rows.append(
                [backend, way, f"{(held - plain) * 1000:.0f}", f"{(held - plain) / peer:.2f}"]
            )
    print_table("The hooks", ["Backend", "By", "Added ms", "Times `archspec cpu`"], rows)


if __name__ == "__main__":
    main()
