"""What the build hooks cost, with and without `[tool.archflags]`, beside `archspec cpu`."""

import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.common import SCRIPTS, print_table, race, workspace

FLEET = Path(__file__).parent.parent / "examples/cmake/fleet.yaml"
PROJECT = '[project]\nname = "example"\nversion = "1"\n'
TABLE = '[tool.archflags]\nfleet = "fleet.yaml"\n'

# What a backend has loaded before it calls a hook, and the call.
HOOKS = {
    "scikit-build-core": (
        "import importlib.resources, scikit_build_core.settings.skbuild_read_settings",
        "from archflags.hooks.startup import start\nstart('setup.py')\n"
        "import archflags.hooks.cmake_module",
    ),
    "setuptools": (
        "import setuptools",
        "from archflags.hooks.setuptools import finalize, find_files\nfinalize(None), find_files()",
    ),
    "start-up": (
        "import sys",
        "import _archflags_startup\nsys.audit('cpython.run_file', 'setup.py')",
    ),
}


def project(name, pyproject):
    folder = workspace(f"hooks/{name}")
    (folder / "pyproject.toml").write_text(pyproject)
    shutil.copy(FLEET, folder)
    return folder


def added_seconds(loaded, call, folder):
    """The hook's imports and work, timed inside the process."""
    code = f"{loaded}\nfrom time import perf_counter as now\nt = now()\n{call}\nprint(now() - t)"
    runs = (
        subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, check=True)
        for _ in range(10)
    )
    return min(float(run.stdout) for run in runs)


def main():
    folders = [project("without", PROJECT), project("with", PROJECT + TABLE)]
    peer = race({"archspec": [SCRIPTS / "archspec", "cpu"]})["archspec"].seconds
    rows = []
    for name, (loaded, call) in HOOKS.items():
        without, held = (added_seconds(loaded, call, folder) for folder in folders)
        rows.append([name, f"{without * 1000:.1f}", f"{held * 1000:.1f}", f"{held / peer:.2f}"])
    print_table(
        f"Time that a hook adds to a build process (`archspec cpu` takes {peer * 1000:.0f} ms)",
        ["Hook", "Without the table, ms", "With it, ms", "Times `archspec cpu`"],
        rows,
    )


if __name__ == "__main__":
    main()
