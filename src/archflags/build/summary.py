"""What `archflags exec` says at the end, from the lines that the launcher logged."""

from __future__ import annotations

import json
from typing import NamedTuple

from archflags.isa.features import in_table_order
from archflags.plan.model import Plan
from archflags.text import counted, grouped, some


class _Event(NamedTuple):
    kind: str
    flag: str
    source: str


_WORDING = {
    "replaced": "replaced {flags} in {files}",
    "dropped": "dropped {flags} from {files} (build.drop)",
    "kept": "kept {flags} in {files} (build.keep)",
    "refused": "refused {flags} in {files}",
}


def _line(kind: str, events: list[_Event]) -> str:
    flags = some(dict.fromkeys(event.flag for event in events))
    sources = sorted({event.source for event in events})
    files = counted(len(sources), "file") if kind == "replaced" else some(sources, 3)
    return _WORDING[kind].format(flags=flags, files=files)


def _advice(plan: Plan, refused: list[_Event]) -> list[str]:
    def setting(key: str, patterns: tuple[str, ...]) -> str:
        listed = dict.fromkeys([*patterns, *sorted(event.source for event in refused)])
        return f"  build: {{{key}: {json.dumps(list(listed), ensure_ascii=False)}}}"

    name = plan.fleet.path.name
    return [
        f"If that code runs only after a check of the CPU, put this in {name} (build.keep):",
        setting("keep", plan.fleet.keep),
        "Otherwise compile it without the flag (build.drop):",
        setting("drop", plan.fleet.drop),
    ]


def summarize(plan: Plan, log: str, *, failed: bool) -> str:
    rows = (line.split("\t", 2) for line in log.splitlines())
    events = grouped((_Event(*row) for row in rows if len(row) == 3), lambda event: event.kind)
    if not events:
        return (
            f"no compile was seen, so nothing new is held to {plan.baseline.name}. "
            "What was built before needs a clean build."
        )
    lines = [f"held the build to {plan.baseline.name}"]
    lines += [_line(kind, events[kind]) for kind in _WORDING if kind in events]
    if "refused" in events:
        lines += _advice(plan, events["refused"])
    elif failed and "probed" in events:
        flags = some(dict.fromkeys(event.flag for event in events["probed"]))
        lines.append(
            f"configure probes built with {flags} fail when run, as they would on some host; "
            "take such flags out of CFLAGS and its like"
        )
    elif failed and "replaced" in events and (spare := plan.common - plan.baseline.features):
        lines.append(
            "if the errors are about intrinsics, the code relies on more than the level: "
            f"`baseline: exact` adds {some(in_table_order(spare))}, which every host has"
        )
    return "\n  ".join(lines)
