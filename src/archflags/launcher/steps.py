"""Flags by compiler family and version, written as sh."""

from __future__ import annotations

import shlex
import textwrap
from collections.abc import Callable, Iterable

from archflags.catalog.compilers import FAMILIES
from archflags.plan.flags import Step
from archflags.text import Version

_FLAGS_WIDTH = 62


def _number(version: Version) -> int:
    major, minor, patch, *_ = (*version, 0, 0)
    return major * 10000 + minor * 100 + patch


def flags_word(flags: Iterable[str]) -> str:
    lines = textwrap.wrap(" ".join(flags), _FLAGS_WIDTH, break_on_hyphens=False)
    return shlex.quote(" \n      ".join(lines)).replace(" \n      ", " '\\\n'")


def family_arms(
    steps: Callable[[str], list[Step]], assign: Callable[[list[str]], str]
) -> list[str]:
    """Arms that make an assignment for each compiler family, by its version."""

    def line(step: Step) -> str:
        versions = " ".join(str(_number(edge)) for edge in (step.since, step.until) if edge)
        return f"since {versions} && {assign(step.flags)}"

    lines = {name: list(map(line, steps(name))) for name in FAMILIES if name != "msvc"}
    alternatives = {name: " && return\n      ".join(own) for name, own in lines.items() if own}
    return [f"    {name}) {text} ;;" for name, text in alternatives.items()]
