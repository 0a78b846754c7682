"""Running a command as each host of a fleet, through `archflags verify`."""

import json
import subprocess
import tempfile
from pathlib import Path

from support import archflags, fleet_file, need


def verify(fleet, *command, options=(), **run_options):
    """Each host's entry of the JSON report, by name. `fleet` is a path, or a list of hosts."""
    need("qemu-x86_64", "qemu-user")
    if "input" not in run_options:
        run_options.setdefault("stdin", subprocess.DEVNULL)
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(fleet, list):
            fleet = fleet_file(Path(folder), json.dumps({"hosts": fleet}))
        arguments = ["verify", fleet, "--format", "json", *options, "--", *command]
        done = archflags(*arguments, check=False, **run_options)
    assert done.stdout, done.stderr
    results = json.loads(done.stdout)["results"]
    assert done.returncode == any(result["outcome"] != "passed" for result in results)
    return {host: result for result in results for host in result["hosts"]}


def outcomes(fleet, *command, **options):
    return {host: result["outcome"] for host, result in verify(fleet, *command, **options).items()}


def passes(fleet, *command, **options):
    """What the command printed as each host. It must pass on all."""
    results = verify(fleet, *command, **options)
    assert all(result["outcome"] == "passed" for result in results.values()), results
    return {host: result["output"] for host, result in results.items()}


def runs_on(guest, *command, **options):
    """Whether it works or dies of SIGILL as a qemu CPU model. Anything else fails the test."""
    [result] = verify([{"guest": guest}], *command, **options).values()
    assert result["outcome"] in ("passed", "illegal-instruction"), result
    return result["outcome"] == "passed"
