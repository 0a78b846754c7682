"""YAML as a tree of strings with line numbers, built within limits.

Scalars stay strings, since YAML would read `gcc: 12.10` as 12.1 and a host named `no` as false.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

import yaml

from archflags.errors import ArchflagsError

MOST_DEPTH = 20
MOST_VALUES = 2_000_000
MOST_VALUES_THROUGH_ALIASES = 20_000_000

# A copied terminal: `me@box:~$ cat fleet.yaml`.
_PROMPT_LINE = rb"\A(?:\xef\xbb\xbf)?[^\n#]{0,200}[$#%>] (?:cat|type|less|more) [^\n:]{1,200}\n"
_NULLS = frozenset({"null", "Null", "NULL", "~"})


class Node(NamedTuple):
    #: None is an explicit `null`. A mapping's keys are in lower case.
    value: str | list[Node] | dict[str, Node] | None
    #: For a mapping's value, the line of its key.
    line: int


def _refuse(cause: str, hint: str, line: int) -> ArchflagsError:
    return ArchflagsError(cause, hint, line=line)


def _mapping(items: list[Node], typed: bool) -> dict[str, Node]:
    mapping: dict[str, Node] = {}
    for (key, line), (value, _) in zip(items[::2], items[1::2], strict=True):
        if not isinstance(key, str):
            raise _refuse("a key must be a plain word", "Quote a value that has braces.", line)
        key = key.strip().lower() if typed else key
        if key in mapping:
            raise _refuse(
                f"the key {key!r} is repeated from line {mapping[key].line}",
                "Remove one of them. Each host starts with its own `- `.",
                line,
            )
        mapping[key] = Node(value, line)
    if merge := mapping.pop("<<", None):
        for source in merge.value if isinstance(merge.value, list) else [merge]:
            if not isinstance(source.value, dict):
                raise _refuse("`<<` takes a mapping", "Write `<<: *anchor`.", merge.line)
            mapping = source.value | mapping
    return mapping


def _build(events: Iterator[yaml.Event], typed: bool) -> list[Node]:
    """The documents. Events come one at a time, so a file past a limit is not read to its end."""
    items: list[Node] = []
    open_collections: list[tuple[list[Node], str | None, int, int]] = []
    anchors: dict[str | None, tuple[Node, int]] = {}
    written = aliased = 0
    for event in events:
        line = event.start_mark.line + 1  # type: ignore[union-attr]
        if isinstance(event, yaml.ScalarEvent):
            text = event.value
            if typed and " - " in text and not event.style and event.end_mark.line >= line:  # type: ignore[union-attr]
                raise _refuse(
                    "the `- ` below this value is indented too far, so YAML joins the two",
                    "Line it up with the other items of its list.",
                    line,
                )
            items.append(Node(None if text in _NULLS and not event.style else text, line))
            written += 1
            if event.anchor:
                anchors[event.anchor] = items[-1], 1
        elif isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((items, event.anchor, line, written + aliased))
            items = []
            written += 1
            if len(open_collections) > MOST_DEPTH:
                raise _refuse(f"it nests deeper than {MOST_DEPTH}", "Check the brackets.", line)
        elif isinstance(event, yaml.CollectionEndEvent):
            is_mapping = isinstance(event, yaml.MappingEndEvent)
            value = _mapping(items, typed) if is_mapping else items
            items, anchor, line, before = open_collections.pop()
            items.append(Node(value, line))
            if anchor:
                anchors[anchor] = items[-1], written + aliased - before
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise _refuse(
                    f"*{event.anchor} is no anchor", "Quote a pattern that starts with *.", line
                )
            node, size = anchors[event.anchor]
            items.append(node)
            written += 1
            aliased += size
            if aliased > MOST_VALUES_THROUGH_ALIASES:
                cause = f"its aliases stand for over {MOST_VALUES_THROUGH_ALIASES:,} values"
                raise _refuse(cause, "Use `count` for identical hosts.", line)
        if written > MOST_VALUES:
            raise _refuse(f"it has over {MOST_VALUES:,} values", "Use `count` for hosts.", line)
    return items


def _syntax_hint(text: bytes) -> str:
    if b"\t" in text:
        return "Indent with spaces: YAML does not take tabs."
    if "\N{NO-BREAK SPACE}".encode() in text:
        return "There are no-break spaces here or just above: retype them as plain ones."
    if b"```" in text:
        return "Remove the lines with ``` that came along from Markdown."
    if re.search(rb": +[>!]|[\[,-] *\*", text):
        return 'Quote a value that starts with >, ! or *, as in gcc: ">=9".'
    return "Check the indentation here and above, and quote a value that has `: ` in it."


def parse_all(data: bytes, *, typed: bool) -> list[Node]:
    """The documents that are not empty. `typed` text, unlike a tool's, has keys in any case."""
    try:
        documents = _build(yaml.parse(data, Loader=yaml.CBaseLoader), typed)
    except yaml.MarkedYAMLError as error:
        index = error.problem_mark.line if error.problem_mark else 0
        # YAML often notices a fault one line late.
        text = b"\n".join(data.split(b"\n", index + 1)[max(index - 1, 0) : index + 1])[-1000:]
        raise _refuse(f"not valid YAML: {error.problem}", _syntax_hint(text), index + 1) from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise _refuse(f"not text: {error.reason}", "Save the file as UTF-8.", line) from None
    return [document for document in documents if document.value]


def parse(data: bytes) -> Node:
    documents = parse_all(re.sub(_PROMPT_LINE, b"\n", data[:500]) + data[500:], typed=True)
    if len(documents) > 1:
        raise _refuse("a second YAML document starts", "Remove the `---`.", documents[1].line)
    return documents[0] if documents else Node({}, 1)
