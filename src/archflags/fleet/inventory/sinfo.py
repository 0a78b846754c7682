"""The tables of Slurm's `sinfo`, in whatever columns the user asked for."""

from __future__ import annotations

import re
from collections.abc import Iterator

from archflags.errors import ArchflagsError
from archflags.fleet.inventory.slurm import nodes_of, once_each
from archflags.fleet.records import HostRecord

_HEADINGS = {
    "nodes": ("NODELIST", "HOSTNAMES"),
    "features": ("AVAIL_FEATURES", "FEATURES", "ACTIVE_FEATURES"),
    "partition": ("PARTITION",),
    "number": ("NODES",),
}
_SAVE_AGAIN = "Save it with no column widths: sinfo -N -o '%N %f'."
_NO_ROW = r"\s*$|[-|: ]+$|CLUSTER: |\S{0,100}( \S{1,100}\])?[$#>]( |$)"
_MOST_TITLE_LINES = 50


def _columns(headings: list[str]) -> dict[str, int]:
    """sinfo cuts a heading to the width of its column."""
    return {
        field: index
        for field, names in _HEADINGS.items()
        for name in reversed(names)
        for index, heading in enumerate(headings)
        if heading == name or (len(heading) > 5 and name.startswith(heading))
    }


def _cells(row: str, heading_line: str, headings: list[str]) -> list[str]:
    if separator := re.search(r"[|;]", heading_line):
        return [cell.strip() for cell in row.removeprefix("|").split(separator[0])]
    cells = row.split(None, len(headings) - 1 if headings[-1] == "REASON" else -1)
    if len(cells) == len(headings):
        return cells
    # A cell is empty, or `sinfo -O` has cut it at its width and put no space after it.
    starts = [word.start() for word in re.finditer(r"\S+", heading_line)]
    return [row[start:end].strip() for start, end in zip(starts, [*starts[1:], None], strict=True)]


def _table(lines: list[str], first: int, headings: list[str]) -> Iterator[HostRecord]:
    columns = _columns(headings)
    for line, row in enumerate(lines[first + 1 :], first + 2):
        if row.split() == lines[first].split() or re.match(_NO_ROW, row):
            continue
        cells = _cells(row, lines[first], headings)
        found = {field: cells[index] for field, index in columns.items() if index < len(cells)}
        hostlist, number = found.get("nodes", ""), found.get("number", "")
        # Only a partition with no nodes has no list, and then it has no features either.
        is_empty = found.get("features", "(null)").startswith("(null)") or number == "0"
        if len(found) < len(columns) or " " in hostlist or not (hostlist or is_empty):
            raise ArchflagsError("this row does not fit sinfo's headings", _SAVE_AGAIN, line=line)
        nodes = list(
            nodes_of(hostlist, found.get("features", ""), line, found.get("partition", ""))
        )
        if re.fullmatch("[0-9]{1,9}", number) and int(number) > len(nodes):
            cause = f"this row counts {number} nodes and names only {len(nodes)}"
            raise ArchflagsError(cause, _SAVE_AGAIN, line=line)
        yield from nodes


def records(text: str) -> Iterator[HostRecord] | None:
    """None if the text is not a table of sinfo's."""
    lines = text.split("\n")
    for index, line in enumerate(lines[:_MOST_TITLE_LINES]):
        headings = re.findall(r"[^\s|;]+", line)
        if line.isupper() and "nodes" in _columns(headings):
            return once_each(_table(lines, index, headings))
    # `sinfo -h -o '%N %f'` has no headings.
    rows = [row for line in lines if (row := line.split()) not in ([], ["(null)"])]
    fits = all(len(row) == 2 and re.fullmatch(r"\w[\w.\[\],-]*", row[0]) for row in rows)
    if fits and any(re.search(r"\d", row[0]) for row in rows):
        return once_each(node for row in rows for node in nodes_of(row[0], row[1], None))
    return None
