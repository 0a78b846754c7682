"""A plan as the text report of `archflags resolve`, which fits a screen for any fleet."""

from __future__ import annotations

import shlex
import textwrap
from collections.abc import Callable

from archflags.catalog.compilers import FAMILIES
from archflags.fleet.model import Host, machines
from archflags.isa.features import in_table_order
from archflags.isa.levels import V4, level_of, next_level
from archflags.plan.model import Plan
from archflags.plan.scheduling import exclusions
from archflags.text import columns, counted, grouped, shortened, shortened_list, show_version

_WIDTH = 100
_MOST_ROWS = 8
_MOST_REASONS = 3
_LONGEST_COMMAND = 2000


def _names(hosts: list[Host], most: int = 2) -> str:
    return shortened_list(
        (shortened(name, 30) for name in dict.fromkeys(host.name for host in hosts)), most
    )


def _sentence(text: str) -> list[str]:
    return textwrap.wrap(
        text, _WIDTH, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False
    )


def _host_table(plan: Plan) -> list[str]:
    kinds = grouped(plan.fleet.hosts, lambda host: (host.features, host.described)).values()
    groups = sorted(kinds, key=lambda hosts: (hosts[0].level, -machines(hosts)))
    rows = [("HOSTS", "COUNT", "LEVEL", "CPU")]
    for hosts in groups[:_MOST_ROWS]:
        names = _names(hosts) if len(_names(hosts)) < 32 else _names(hosts, 1)
        first = hosts[0]
        rows.append((names, f"{machines(hosts):,}", first.level, shortened(first.described, 42)))
    for level, rest in grouped(groups[_MOST_ROWS:], lambda hosts: hosts[0].level).items():
        rows.append((counted(len(rest), "more kind"), f"{sum(map(machines, rest)):,}", level, ""))
    return columns(rows, "  ") + _sentence(plan.fleet.set_aside_sentence())


def _passthrough(plan: Plan) -> list[str]:
    guests = [limit.host for limit in plan.limited_by if limit.host.masked]
    if not guests:
        return []
    beneath = {host.hardware for host in guests}
    lifted = ""
    if None not in beneath:
        lifted = f" to {min(level_of(features) for features in beneath if features)}"
    return _sentence(
        f"A hypervisor's guest model is the limit on {_names(guests)}. Passing the host's CPU "
        f"through (QEMU: -cpu host; libvirt: host-passthrough) would lift it{lifted}."
    )


def _why(plan: Plan) -> list[str]:
    if not plan.limited_by:
        if plan.level == V4:
            return _sentence(f"Every host runs {V4}, the highest level.")
        return _sentence(f"Every host runs {plan.level}, and none runs {next_level(plan.level)}.")
    by_lack = grouped(plan.limited_by, lambda limit: limit.missing)
    lines = []
    for missing in sorted(by_lack, key=lambda missing: -len(missing))[:_MOST_REASONS]:
        hosts = [limit.host for limit in by_lack[missing]]
        lines += _sentence(
            f"{_names(hosts)} cannot run {next_level(plan.level)}: "
            f"no {', '.join(in_table_order(missing))}."
        )
    if len(by_lack) > _MOST_REASONS:
        lines += _sentence(f"{counted(len(by_lack) - _MOST_REASONS, 'more kind')} fall short too.")
    if plan.level_without_limits:
        whom = _names([plan.limited_by[0].host]) if len(plan.limited_by) == 1 else "these hosts"
        lines += _sentence(f"Without {whom}, the rest would reach {plan.level_without_limits}.")
    return lines + _passthrough(plan)


def _exclusions(plan: Plan) -> list[str]:
    """Each command stays on one line, to be copied."""
    lines = []
    for tool, exclusion in exclusions(plan).items():
        if len(exclusion.command) > _LONGEST_COMMAND:
            number = counted(len(exclusion.names), "node")
            lines += _sentence(f"{number}: see limiting_nodes.{tool} in --format json")
        else:
            lines.append(f"  {shortened(exclusion.command, _LONGEST_COMMAND)}")
    return lines


def _compilers(plan: Plan) -> list[str]:
    rows = []
    for family in plan.fleet.compilers or ("gcc", "clang"):
        requires, oldest, name_since, step = plan.compilers[family]
        remark = ""
        if name_since and name_since > oldest and (family not in plan.fleet.compilers):
            remark = f"the level's name works from {show_version(name_since)}; -m flags before"
        elif name_since and not step.by_name:
            remark = f"the level's name needs {show_version(name_since)}, so features are listed"
        if step.flags[0] != plan.flags[0] and not step.flags[0].startswith("-march"):
            remark = " ".join(step.flags)
        rows.append((FAMILIES[family], requires, remark))
    return columns(rows, "  ")


def _tiers(plan: Plan) -> list[str]:
    rows = []
    for target, hosts in plan.tiers:
        added = in_table_order(target.extras - plan.baseline.features)
        name = f"{target.level} + {shortened_list(added, 3)}" if added else target.level
        rows.append((name, counted(machines(hosts), "machine")))
    return columns(rows, "  ")


def _notes(plan: Plan) -> list[str]:
    noted = [(note, host) for host in plan.fleet.hosts for note in host.notes]
    by_note = list(grouped(noted, lambda pair: pair[0]).items())
    lines = [
        line
        for note, pairs in by_note[:_MOST_REASONS]
        for line in _sentence(f"{_names([host for _, host in pairs])}: {note}")
    ]
    if len(by_note) > _MOST_REASONS:
        lines += _sentence(f"{counted(len(by_note) - _MOST_REASONS, 'more note')} in --format json")
    return lines


def _next_steps(plan: Plan) -> list[str]:
    fleet = shlex.quote(str(plan.fleet.path))
    rows = [
        ("CMake", f"archflags emit cmake {fleet} -o cmake/archflags.cmake, then include() it"),
        ("Any build", f"archflags exec {fleet} -- make"),
    ]
    if len(plan.tiers) > 1:
        rows.append(("Every tier", f"archflags dispatch {fleet} kernels.c -o kernels.o"))
    return columns(rows, "  ")


def plan_report(plan: Plan, emphasise: Callable[[str], str] = str) -> str:
    extras = in_table_order(plan.baseline.extras)
    answer = plan.level + (f" + {shortened_list(extras)}" if extras else "")
    sections = {
        f"Hosts ({counted(machines(plan.fleet.hosts), 'machine')})": _host_table(plan),
        "Why": _why(plan),
        "To leave out the nodes that limit it": _exclusions(plan),
        "Notes": _notes(plan),
        "Compilers": _compilers(plan),
        "Dispatch tiers, best first": _tiers(plan),
        "Next": _next_steps(plan),
    }
    lines = [emphasise(f"Build for {answer}"), f"  {' '.join(plan.flags)}"]
    for title, body in sections.items():
        if body:
            lines += ["", emphasise(title), *body]
    return "\n".join(lines)
