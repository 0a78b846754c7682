"""What `archflags exec` says at the end, from the lines that the launcher logged."""

from __future__ import annotations

import json
import os

from archflags.isa.features import in_table_order
from archflags.launcher.events import Event
from archflags.plan.model import Plan
from archflags.text import counted, grouped, shortened_list

_WORDING = {
    "replace": "replaced {flags} in {files}",
    "compile": "left {flags} in {files}, in place of the baseline",
    "drop": "dropped {flags} from {files} (build.drop)",
    "keep": "kept {flags} in {files} (build.keep)",
    "refuse": "refused {flags} in {files}",
}


def _line(kind: str, events: list[Event]) -> str:
    flags = shortened_list(dict.fromkeys(event.subject for event in events))
    sources = sorted({event.source.removeprefix(f"{os.getcwd()}/") for event in events})
    files = (
        counted(len(sources), "file")
        if kind in ("replace", "compile")
        else shortened_list(sources, 3)
    )
    return _WORDING[kind].format(flags=flags, files=files)


def _advice(plan: Plan, refused: list[Event]) -> list[str]:
    def setting(key: str, patterns: tuple[str, ...]) -> str:
        listed = dict.fromkeys([*patterns, *sorted(event.source for event in refused)])
        return f"  build: {{{key}: {json.dumps(list(listed), ensure_ascii=False)}}}"

    name = plan.fleet.path.name
    return [
        f"If that code runs only after a check of the CPU, put this in {name} (build.keep):",
        setting("keep", plan.fleet.keep),
        "Otherwise compile it without the flag (build.drop):",
        setting("drop", plan.fleet.drop),
        "If a configure script chose it for this machine's CPU, start afresh under "
        "`archflags exec --emulate`.",
    ]


def flag_summary(plan: Plan, logged: list[Event], *, failed: bool) -> list[str]:
    """What became of the project's flags, with the way out of a refusal."""
    # A compile has a subject only if it kept a -march of its own.
    events = grouped((one for one in logged if one.source and one.subject), lambda one: one.action)
    lines = [_line(kind, events[kind]) for kind in _WORDING if kind in events]
    if "refuse" in events:
        lines += _advice(plan, events["refuse"])
    elif failed and "configure" in events:
        flags = shortened_list(dict.fromkeys(event.subject for event in events["configure"]))
        lines.append(
            f"configure checks built with {flags} fail when run, as they would on some host; "
            "take such flags out of CFLAGS and its like"
        )
    elif failed and "replace" in events and (spare := plan.common - plan.baseline.features):
        lines.append(
            "if the errors are about intrinsics, the code relies on more than the level: "
            f"`baseline: exact` adds {shortened_list(in_table_order(spare))}, which every host has"
        )
    return lines
