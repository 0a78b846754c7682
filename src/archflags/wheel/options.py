"""The choices that a user has in building a wheel."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

Report = Callable[[str], None]


class Options(NamedTuple):
    isolation: bool = True
    #: PEP 517's `config_settings`, each as KEY=VALUE.
    settings: Sequence[str] = ()
    #: How many tiers build at once; None for one a core.
    jobs: int | None = None
    #: The folder to copy, where the build reads files above the project.
    root: Path | None = None
    #: Patterns of members that may differ between tiers.
    from_baseline: Sequence[str] = ()

    @property
    def config_settings(self) -> Mapping[str, str | list[str]]:
        """As pip passes them: a key that is given more than once has a list."""
        values: dict[str, list[str]] = {}
        for setting in self.settings:
            key, _, value = setting.partition("=")
            values.setdefault(key, []).append(value)
        return {key: given if len(given) > 1 else given[0] for key, given in values.items()}
