"""The arguments and output habits that commands share."""

from __future__ import annotations

import os
import sys
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer


class Format(str, Enum):
    text = "text"
    json = "json"


FleetArgument = Annotated[Path, typer.Argument(metavar="FLEET", help="The fleet.yaml file.")]
FormatOption = Annotated[
    Format, typer.Option("--format", case_sensitive=False, help="Text for people, or JSON.")
]


def print_json(document: object) -> None:
    import json

    print(json.dumps(document))


def paint(text: str, colour: str | None = None) -> str:
    """Bold, and coloured if a colour is named, where standard output is a terminal."""
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR"):
        return text
    return typer.style(text, fg=colour, bold=True)
