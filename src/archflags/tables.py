"""The format of the package's data files: one row a line, cells between `|`, `#` comments."""

from __future__ import annotations

import os


def read_table(beside: str, name: str) -> list[list[str]]:
    """The rows of the data file `name`, relative to the module file `beside`.

    Cells are split at ` | `, so a bare `|` may stand in a pattern. Splitting lines keeps start-up
    far below what YAML or TOML would cost.
    """
    with open(os.path.join(os.path.dirname(beside), name), encoding="utf-8") as stream:
        lines = [line for line in stream.read().splitlines() if line and line[0] != "#"]
    return [[cell.strip() for cell in f"{line} ".split(" | ")] for line in lines]
