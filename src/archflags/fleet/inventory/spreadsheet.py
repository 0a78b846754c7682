"""CSV as spreadsheets save it: with any common separator, titles above it and other columns."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from itertools import pairwise

from archflags.catalog.architectures import other_architecture
from archflags.catalog.lookup import find_cpu
from archflags.catalog.spelling import squash
from archflags.errors import ArchflagsError
from archflags.fleet.denials import denied_words
from archflags.fleet.entry import count_in, removable
from archflags.fleet.flags import features_of
from archflags.fleet.ranges import names_in
from archflags.fleet.records import HostRecord

# Each field's headings, squashed. Where a sheet has several, the first here counts.
_HEADINGS = {
    "name": "hostname host nodename node servername server name machinename machine computername "
    "computer vmname vm fqdn instanceid instancename nodelist system asset",
    "cpu": "processor cpu modelname microarchitecture microarch cpufamily cpugeneration "
    "processors cpus model",
    "instance": "instancetype machinetype vmsize instance",
    "guest": "guestcpu guestmodel guest evcmode currentevc",
    "flags": "cpuflags flags",
    "without": "without",
    "count": "count quantity qty nodecount hostcount numberofnodes numberofhosts nodes hosts "
    "machines servers",
    "os": "os operatingsystem osname distribution distro",
    "version": "osversion osrelease",
    "architecture": "architecture arch cpuarchitecture",
}
_MODEL = r"(cpu|processor)s?(model|type|name|description)+"
_EVIDENCE = ("cpu", "instance", "guest", "flags")
_BLANKS = ("", "-", "n/a", "na", "#n/a", "none", "null")
_SEPARATORS = ",;\t|"
_MOST_TITLE_LINES = 50


def _columns(row: list[str]) -> dict[str, int]:
    headings = [squash(cell) for cell in row]
    found = {
        field: [headings.index(name) for name in names.split() if name in headings]
        for field, names in _HEADINGS.items()
    }
    found["cpu"][:0] = [i for i, heading in enumerate(headings) if re.fullmatch(_MODEL, heading)]
    return {field: places[0] for field, places in found.items() if places}


def _count(text: str) -> int:
    """`1.200` and `1 200` are thousands, since a count is whole. `40.0` is forty."""
    if re.fullmatch(r"[0-9]([.,][0-9]+)?[eE]\+?0*[0-8]", text):
        return count_in(str(round(float(text.replace(",", ".")))))
    return count_in(re.sub(r"[.,]00?$|[.,'\s](?=[0-9]{3}(?![0-9]))", "", text))


def _hosts(cells: dict[str, str], line: int) -> Iterator[HostRecord]:
    # `Nodes` may hold their names, and `CPU` their number.
    if "name" not in cells and cells.get("count", "0")[0].isalpha():
        cells["name"] = cells.pop("count")
    if "instance" in cells and cells.get("cpu", "").isdigit():
        del cells["cpu"]
    without = frozenset(map(removable, cells.get("without", "").replace(",", " ").split()))
    # Beside a name, a column of flags may only note a few, such as `avx512` or `no avx2`.
    if "cpu" in cells and "sse2" not in cells.get("flags", "").lower():
        without |= features_of(denied_words(cells.pop("flags", "")))
    name = cells.get("name") or f"line-{line}"
    names = names_in(name) if re.fullmatch(r"[^\s]*\[[\d,-]+\]\S*", name) else [name]
    count = _count(cells["count"]) if "count" in cells else 1
    release = f"{cells.get('os', '')} {cells.get('version', '')}"
    record = HostRecord(
        cpu=cells.get("cpu"),
        instance=cells.get("instance"),
        guest=cells.get("guest"),
        flags=cells.get("flags"),
        without=without,
        count=count if len(names) == 1 else 1,
        os=release.strip() or None,
        architecture=other_architecture(cells.get("architecture", "")),
        lines=dict.fromkeys(_EVIDENCE, line),
        doubt="its row names no CPU" if cells.keys().isdisjoint(_EVIDENCE) else None,
    )
    return (record._replace(name=name) for name in names)


def _is_no_host(row: list[str], cells: dict[str, str]) -> bool:
    """An empty row, a comment, or a sum."""
    filled = [cell.strip() for cell in row if cell.strip(" -:=")]
    if not filled or filled[0].startswith("# "):
        return True
    cpu = cells.get("cpu", "0")
    is_sum = re.fullmatch(r"(?i)(grand |sub)?totals?:?|sum", filled[0])
    return bool(is_sum) and (cpu.isdigit() or cpu == filled[0])


def _rows(text: str, separator: str, heading_line: int) -> Iterator[HostRecord]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = heading_line
    try:
        headings = next(reader)
        columns = _columns(headings)
        line = heading_line + reader.line_num
        for row in reader:
            cells = {
                field: " ".join(row[i].split()) for field, i in columns.items() if i < len(row)
            }
            cells = {field: cell for field, cell in cells.items() if cell.lower() not in _BLANKS}
            if _starts_a_table(row, cells):
                headings, columns = row, _columns(row)
            elif row != headings and not _is_no_host(row, cells):
                if any(map(str.strip, row[len(headings) :])):
                    cause = "this row has more cells than there are headings"
                    raise ArchflagsError(cause, f"Quote a cell that has {separator!r} in it.")
                yield from _hosts(cells, line)
            line = heading_line + reader.line_num
    except csv.Error as error:
        raise ArchflagsError(f"not valid CSV: {error}", "Check its quotes.", line=line) from None
    except ArchflagsError as error:
        error.line = line
        raise


def _starts_a_table(row: list[str], cells: dict[str, str]) -> bool:
    """Sheets that were joined have headings each. A digit shows at once that a row is none."""
    columns = {} if re.search(r"\d", "".join(cells.values())) else _columns(row)
    return len(columns) > 1 and not columns.keys().isdisjoint(_EVIDENCE)


def _heading_line(lines: list[str]) -> tuple[int, str] | None:
    """The index and the separator of the first line that heads a table of hosts."""
    lone = None
    for index, (line, below) in enumerate(pairwise([*lines[:_MOST_TITLE_LINES], ""])):
        if len(line) >= 50_000 or re.search(r"\0|\t:|:\s*$", line):
            continue
        read = {
            mark: _columns(next(csv.reader([line], delimiter=mark), [])) for mark in _SEPARATORS
        }
        separator = max(read, key=lambda mark: len(read[mark]))
        if not read[separator].keys().isdisjoint(_EVIDENCE):
            # A lone heading such as `Processors` may be a title, unless a CPU stands below it.
            if len(read[separator]) > 1 or find_cpu(below.strip(f' "{_SEPARATORS}')):
                return index, separator
            lone = lone or (index, separator)
    return lone


def records(text: str) -> Iterator[HostRecord] | None:
    """None if no line near the top has the heading of a CPU or an instance."""
    lines = text.split("\n", _MOST_TITLE_LINES)
    if not (found := _heading_line(lines)):
        return None
    index, separator = found
    return _rows("\n".join(lines[index:]), separator, index + 1)
