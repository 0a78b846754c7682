"""Recognising the format of a listing by its content, and handing it to its reader."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from archflags.errors import ArchflagsError
from archflags.fleet.model import MOST_INVENTORY_BYTES, check_number_of_hosts
from archflags.fleet.plain_text import read_saved, tidied
from archflags.fleet.records import HostRecord
from archflags.isa.features import Features

_FORMATS = (
    "archflags reads `kubectl get nodes -o json` or `yaml`, `scontrol show nodes`, `sinfo`, "
    "slurm.conf, Ansible facts, `virsh capabilities` or `domcapabilities`, `aws ec2 "
    "describe-instances --output json`, and CSV with a `cpu` or `instance` column. "
    "One host's lscpu goes under `capture:`."
)
# Enough to hold a prompt, a title and the first signs of any format.
HEAD = 256 * 1024


class Listing(NamedTuple):
    format: str
    records: list[HostRecord]
    #: The file, then those that it includes.
    files: list[Path]
    #: From its entry in the fleet file.
    names: Mapping[str, str | None] = {}
    os: str | None = None
    without: Features = frozenset()


def _records(text: str, files: list[Path]) -> tuple[str, Iterable[HostRecord]] | None:
    head = text[:HEAD]
    if re.search(r"(?m)^[ \t]*(<\?xml.*\?>)?<(capabilities|domainCapabilities)\b", head):
        from archflags.fleet.inventory import libvirt

        return "libvirt", libvirt.records(text, files[0].stem)
    if re.search(r"(?m)^[ \t]*(?:[\[{]|\S+ \| .{1,20}[=>]> \{|[\"']?\w+[\"']?:(?:\s|$))", head):
        from archflags.fleet.inventory.structured import structured_records

        if found := structured_records(text, files[0]):
            return found
    from archflags.fleet.inventory import sinfo, slurm, spreadsheet

    if re.search(r"(?im)^[ \t]*(NodeName|ClusterName|SlurmctldHost|ControlMachine)[ \t]*=", head):
        return "slurm", slurm.defined_nodes(text, files)
    # sinfo can print separators too, but no sheet has its heading for features.
    is_sinfo = re.search(r"AVAIL_FE|NODELIST.{0,200}FEATURES", head)
    if not is_sinfo and (rows := spreadsheet.records(text)) is not None:
        return "csv", rows
    nodes = sinfo.records(text)
    return None if nodes is None else ("slurm", nodes)


def decoded(data: bytes) -> str:
    """Spreadsheets and PowerShell save UTF-16 too. Only names and notes are ever not ASCII."""
    text = tidied(data.decode(json.detect_encoding(data), "replace"))
    return re.sub(r"(?m)^```.*", "", text) if "```" in text else text


def read_listing(path: Path, data: bytes) -> Listing | None:
    """None if it is in no known format."""
    files, records = [path], []
    try:
        if data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
            raise ArchflagsError("it is a workbook or an archive", "Save the sheet as CSV.")
        if not (found := _records(decoded(data), files)):
            return None
        for record in found[1]:
            records.append(record)
            check_number_of_hosts(len(records))
        # Of a file for each of EC2's regions, some are rightly empty.
        if not records and found[0] != "ec2":
            raise ArchflagsError("it lists no hosts", "Save the listing again, with no filter.")
    except ArchflagsError as error:
        raise error.at(path) from None
    return Listing(found[0], records, files)


def read_inventory_bytes(path: Path) -> bytes:
    return read_saved(path, MOST_INVENTORY_BYTES)


def read_inventory(path: Path) -> Listing:
    listing = read_listing(path, read_inventory_bytes(path))
    if listing is None:
        raise ArchflagsError("it is not an inventory in a known format", _FORMATS, path)
    return listing
