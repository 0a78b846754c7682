"""Timing and printing that the benchmarks share."""

import itertools
import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

#: Downloads and builds, kept between runs.
WORK = Path(os.environ.get("ARCHFLAGS_BENCH_DIR") or Path(tempfile.gettempdir(), "archflags-bench"))
SCRIPTS = Path(sysconfig.get_path("scripts"))
ARCHFLAGS = SCRIPTS / "archflags"

os.environ["PATH"] = os.pathsep.join([str(SCRIPTS), os.environ["PATH"]])
# Users' installs have byte code.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure(command, *, ok=(0,), **options) -> Cost:
    """Run a command once, with its output discarded."""
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors, **options)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in ok:
            errors.seek(0)
            sys.exit(f"{command} failed:\n{errors.read().decode(errors='replace')}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def race(commands, rounds=10, **options) -> dict[str, Cost]:
    """The best run of each named command. They take turns, so that noise hits them alike."""
    runs = [
        {name: measure(command, **options) for name, command in commands.items()}
        for _ in range(rounds)
    ]
    return {name: min(run[name] for run in runs) for name in commands}


def workspace(name) -> Path:
    folder = WORK / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def print_table(title, header, rows):
    print(f"\n### {title}\n")
    for row in itertools.chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
