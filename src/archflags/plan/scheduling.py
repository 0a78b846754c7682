"""The listed nodes that hold the level down, in the words of the tool that listed them."""

from __future__ import annotations

import shlex
from typing import NamedTuple

from archflags.fleet.ranges import as_ranges
from archflags.plan.model import Plan
from archflags.text import grouped


class Exclusion(NamedTuple):
    names: list[str]
    #: The nodes as the tool takes them.
    argument: str
    #: A command for a shell, or just the nodes where the tool has none.
    command: str


def _exclusion(tool: str, names: list[str]) -> Exclusion:
    if tool == "kubernetes":
        return Exclusion(names, " ".join(names), f"kubectl cordon {shlex.join(names)}")
    if tool == "ec2":
        command = f"aws ec2 describe-instances --instance-ids {shlex.join(names)}"
        return Exclusion(names, " ".join(names), command)
    if tool == "ansible":
        pattern = ",".join(["all", *(f"!{name}" for name in names)])
        return Exclusion(names, ",".join(names), f"ansible-playbook --limit {shlex.quote(pattern)}")
    ranges = as_ranges(names)
    command = f"sbatch --exclude={shlex.quote(ranges)}" if tool == "slurm" else ranges
    return Exclusion(names, ranges, command)


def exclusions(plan: Plan) -> dict[str, Exclusion]:
    """By the format of the inventory. There are none where no host would be left."""
    limiting = [limit.host for limit in plan.limited_by] if plan.level_without_limits else []
    return {
        tool: _exclusion(tool, list(dict.fromkeys(host.name for host in hosts)))
        for tool, hosts in grouped(limiting, lambda host: host.listed_by).items()
        if tool
    }
