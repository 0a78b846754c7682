"""Helpers that the tests share."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples"
SIGILL = -signal.SIGILL


def missing(what):
    """Skip the test for want of something; in CI, fail it."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def need(program, package=None):
    """The path of a program that the test needs."""
    path = shutil.which(program)
    if path is None:
        missing(f"{program}: install the package {package or program}")
    return path


def shared(name):
    """A file of the reference data, which lies beside the checkout and is not part of it."""
    path = ROOT.parent / "shared" / name
    if not path.exists():
        if os.environ.get("ARCHFLAGS_NO_REFERENCE_DATA"):
            pytest.skip("no reference data", allow_module_level=True)
        missing(f"the reference data at ../shared/{name}")
    return path


def run(*command, check=True, env=None, timeout=300, **options):
    """Run a command and capture its text. `env` adds to the environment."""
    result = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        text=True,
        errors="replace",
        env={**os.environ, **{key: str(value) for key, value in (env or {}).items()}},
        timeout=timeout,
        **options,
    )
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


def archflags(*arguments, **options):
    return run(sys.executable, "-m", "archflags", *arguments, **options)


def qemu(cpu, *command, **options):
    """Run one program as a qemu CPU model. The caller checks the exit status."""
    return run(need("qemu-x86_64", "qemu-user"), "-cpu", cpu, *command, check=False, **options)


def write(folder, files):
    """Write `{relative path: text}` below a folder, and return the folder."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def fleet_file(folder, text):
    return write(folder, {"fleet.yaml": text}) / "fleet.yaml"


def builder_has(linux_flag):
    return linux_flag in Path("/proc/cpuinfo").read_text().split()
