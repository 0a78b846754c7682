"""Environment variables that choose kernels in the CPU's stead."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import cache

from archflags.tables import read_table


@cache
def _pattern() -> re.Pattern[str]:
    return re.compile("|".join(pattern for _, pattern in read_table(__file__, "forcing.txt")))


def among(settings: Iterable[str]) -> list[str]:
    """Those of these `NAME=value` settings that force a choice."""
    return list(filter(_pattern().match, settings))


def split(environment: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """The environment without such variables, and the settings that were taken out."""
    settings = {f"{name}={value}": name for name, value in environment.items()}
    removed = sorted(among(settings))
    names = {settings[setting] for setting in removed}
    return {name: value for name, value in environment.items() if name not in names}, removed
