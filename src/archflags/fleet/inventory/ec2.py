"""`aws ec2 describe-instances`, whole or cut down by `--query`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from archflags.catalog.architectures import other_architecture
from archflags.fleet.inventory.structured import Document, at, refuse_one_page, text_at
from archflags.fleet.records import HostRecord

# A stopped instance counts, since it can start again.
_GONE = ("terminated", "shutting-down")


def _instances(document: Any) -> Iterator[Any]:
    waiting = [document]
    while waiting:
        value = waiting.pop()
        if at(value, "InstanceType") or at(value, "InstanceId"):
            yield value
        elif isinstance(value, dict | list):
            waiting += reversed(value.values() if isinstance(value, dict) else value)


def records(documents: list[Document], path: Path) -> Iterator[HostRecord]:
    for _, last in documents[-1:]:
        refuse_one_page(text_at(last, "NextToken"), "Save it without --max-items or --no-paginate.")
    instances = (instance for _, document in documents for instance in _instances(document))
    for position, instance in enumerate(instances, 1):
        if (text_at(instance, "State", "Name") or text_at(instance, "State")) not in _GONE:
            kind = text_at(instance, "InstanceType")
            yield HostRecord(
                name=text_at(instance, "InstanceId") or f"{path.stem}-{position}",
                instance=f"aws/{kind}" if kind else None,
                architecture=other_architecture(text_at(instance, "Architecture")),
                labels=(kind, kind.partition(".")[0]),
                doubt=None if kind else "the listing has no InstanceType",
            )
