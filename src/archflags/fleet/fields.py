"""Typed reading of a document's nodes, with errors that name the line."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import TypeVar

from archflags.errors import ArchflagsError, did_you_mean
from archflags.fleet.document import Node

T = TypeVar("T")


def as_mapping(node: Node | None, what: str, keys: Collection[str] | None) -> dict[str, Node]:
    """The entries that are not null. A section with nothing under it is empty."""
    if node is None or not node.value:
        return {}
    if not isinstance(node.value, dict):
        hint = f"Its keys are {', '.join(keys)}. " if keys else ""
        raise ArchflagsError(
            f"{what} must be `key: value` lines",
            f"{hint}Put a space after each colon.",
            line=node.line,
        )
    for key, entry in node.value.items():
        if keys is not None and key not in keys:
            hint = f"{did_you_mean(key, keys)}The keys are {', '.join(keys)}."
            if entry.value == "" and key.startswith(("+", "-")):
                hint = "Quote a value that has commas when it stands inside braces."
            raise ArchflagsError(f"unknown key {key[:60]!r} in {what}", hint, line=entry.line)
    return {key: entry for key, entry in node.value.items() if entry.value is not None}


def as_text(node: Node, key: str) -> str:
    if not isinstance(node.value, str):
        raise ArchflagsError(
            f"`{key}` takes one value", "Quote it if it has brackets or a colon.", line=node.line
        )
    if not (text := node.value.strip()):
        raise ArchflagsError(f"`{key}` has no value", "Give one, or remove it.", line=node.line)
    if "\0" in text:
        raise ArchflagsError(f"`{key}` has a NUL character", "Remove it.", line=node.line)
    return text


def as_items(node: Node | None) -> list[Node]:
    """A list's items. One value stands for a list of one."""
    if node is None or not node.value:
        return []
    return node.value if isinstance(node.value, list) else [node]


def read(node: Node, key: str, meaning: Callable[[str], T]) -> T:
    """What the node's text means. An error gains the node's line."""
    try:
        return meaning(as_text(node, key))
    except ArchflagsError as error:
        if error.file is None:
            error.line = node.line
        raise


def read_words(node: Node | None, key: str, meaning: Callable[[str], T]) -> list[T]:
    """As `read`, for each word of a list or of a line with commas or spaces."""
    return [
        read(Node(word, item.line), key, meaning)
        for item in as_items(node)
        for word in as_text(item, key).replace(",", " ").split()
    ]
