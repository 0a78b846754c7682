"""What the commands that build copies of a project share: options, and a failed build's log."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

StrictOption = Annotated[
    bool, typer.Option("--strict", help="Write nothing, and exit 1, if a tier is left out.")
]
JobsOption = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, metavar="N", help="Tiers at once. Default: one a core."),
]
RootOption = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR",
        help="The folder to copy for each build. Default: the git checkout, or the project.",
    ),
]
FromBaselineOption = Annotated[
    list[str] | None,
    typer.Option(metavar="PATTERN", help="Files that may differ by tier: ship the baseline's."),
]


@contextmanager
def building(log_name: str) -> Iterator[None]:
    """Keep the whole output of a build that fails."""
    from archflags.cache import cache_folder
    from archflags.files import write_text
    from archflags.tiers.failures import BuildError

    try:
        yield
    except BuildError as error:
        log = cache_folder() / log_name
        write_text(log, error.output)
        error.hint = f"The whole output is in {log}"
        raise
