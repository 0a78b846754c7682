"""The Python that builds a wheel, and the packages that it may use."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path

import build

from archflags.errors import ArchflagsError
from archflags.text import shortened_list
from archflags.tiers.commands import Processes
from archflags.tiers.failures import failed_build
from archflags.tiers.git import without_git_variables
from archflags.toolchain.programs import run

_DESCRIBE = (
    "import sys, sysconfig as c;"
    "print(c.get_platform(), c.get_path('scripts'), sys.executable, sep='\\n')"
)
_NAME_ONE = "Give --python a command such as python3.9, or the path of an interpreter."
_QUIETLY = ("--no-input", "--disable-pip-version-check")


def _interpreter(named: str) -> tuple[str, str]:
    """The real program behind a name or a version manager's shim, and its scripts folder."""
    program = shutil.which(named) or shutil.which(f"python{named}") or named
    done = run([program, "-c", _DESCRIBE], hint=_NAME_ONE, timeout=60, errors="surrogateescape")
    lines = done.stdout.splitlines()[-3:]
    if done.returncode or len(lines) != 3 or lines[0] != "linux-x86_64":
        cause = f"{named} is not a working Python 3 for x86-64 Linux"
        raise ArchflagsError(f"{cause}\n{done.stderr}".strip(), _NAME_ONE)
    return lines[2], lines[1]


class Environment:
    """One serves the builds of all tiers."""

    def __init__(self, python: str | None, workspace: Path, *, isolated: bool) -> None:
        self._workspace, self._isolated = workspace, isolated
        self.python, scripts = _interpreter(python or sys.executable)
        self._base = self.python
        self.environ = without_git_variables(os.environ)
        if isolated:
            self.environ.pop("PYTHONPATH", None)
            making = [self._base, "-I", "-m", "venv", "--without-pip", str(workspace / "env")]
            self._run("making an environment", making)
            scripts = str(workspace / "env/bin")
            self.python = f"{scripts}/python"
        # The environment need not be active, and its cmake and ninja must be found.
        self.environ["PATH"] = os.pathsep.join([scripts, *os.get_exec_path()])

    def _run(self, what: str, command: Sequence[str]) -> None:
        log, folder = self._workspace / "environment.log", str(self._workspace)
        log.unlink(missing_ok=True)
        try:
            Processes().run(command, None, self.environ | {"TMPDIR": folder}, log)
        except subprocess.CalledProcessError as error:
            raise failed_build(what, log, error) from None

    @cached_property
    def _pip(self) -> list[str]:
        """Ours, if it is there and runs on that Python. Installing one takes seconds."""
        ours = [sys.executable, "-m", "pip", "--python", self.python]
        if not run([*ours, "--version"], env=self.environ, cwd=self._workspace).returncode:
            return ours
        own = [self.python, "-m", "pip"]
        if self._isolated:
            self._run("installing pip", [self.python, "-m", "ensurepip"])
            # Before Python 3.12, an old setuptools comes along.
            self._run("installing pip", [*own, "uninstall", *_QUIETLY, "--yes", "setuptools"])
        return own

    def provide(self, requirements: Collection[str]) -> None:
        """Install what a build needs, or without isolation check for it."""
        if requirements and self._isolated:
            # pip's settings may send installs to a folder of the user's.
            place = "--no-user", "--target=", "--root=/", f"--prefix={self._workspace / 'env'}"
            install = [*self._pip, "install", *_QUIETLY, "--no-compile", *place, "--"]
            listed = sorted(requirements)
            self._run(f"installing {shortened_list(listed)}", [*install, *listed])
        elif self._base == sys.executable and (
            unmet := {chain[0] for each in requirements for chain in build.check_dependency(each)}
        ):
            raise ArchflagsError(
                f"the build needs {shortened_list(sorted(unmet))}",
                "Install what it needs, or leave out --no-isolation.",
            )

    def download_sdist(self, name: str, requirement: str) -> Path:
        """From the index that pip is set up to use."""
        folder = self._workspace / "download"
        command = [*self._pip, "download", *_QUIETLY, "--no-deps", "--no-binary", name]
        command += ["--no-build-isolation"] * (not self._isolated)
        self._run(
            f"downloading the sdist of {requirement}", [*command, "-d", str(folder), requirement]
        )
        if (sdist := next(folder.iterdir(), None)) is None:
            raise ArchflagsError(
                f"pip found no sdist for {requirement}", "Give its folder instead."
            )
        return sdist
