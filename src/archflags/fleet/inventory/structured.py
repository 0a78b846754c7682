"""Listings in JSON or YAML: the documents in the text, and which tool they are from."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from archflags.errors import ArchflagsError
from archflags.fleet.document import Node, parse_all
from archflags.fleet.inventory.formats import HEAD
from archflags.fleet.records import HostRecord

# Each reader, and a key that only its tool prints.
_SIGNS = {
    "ansible": r"\bansible_(facts|[a-z]+)\\?\"?:|__payload__|\bunreachable\"?:|processor_vcpus"
    r"|discovered_interpreter_python|(?m:^\S+ \| [A-Z]+!? => )",
    "kubernetes": r"\b(apiVersion|nodeInfo)\"?:|kubernetes\.io/(arch|hostname)",
    "ec2": r"\b(Reservations|InstanceType)\"?:",
    "slurm": r"\"(nodes|sinfo)\": ?\[",
}
# Where a value starts a line, or follows Ansible's `host | SUCCESS =>` or `ok: [host] =>`.
_JSON_START = (
    r"(?m)^[ \t]*(?:(\S+) \| \w+!? [=>]> |\w+: \[([^\]\n]+)\](?:: \w+!)? => )?"
    r'(?=\{\s*["}]|\[\s*[\[\]{])'
)
# Most of a Kubernetes node, and nothing about its CPU. YAML's parser would take ten times as long.
_BULKY_BLOCK = (
    r"\n( +)(?:annotations|managedFields|images|conditions|addresses|allocatable|capacity)"
    r":(?:\n\1[ -].*|\n(?=\n))+"
)

Document = tuple[str | None, Any]


def _json_documents(text: str) -> Iterator[Document]:
    """Each value, with the host that Ansible printed before it. Prompts may stand between them."""
    decoder, starts = json.JSONDecoder(), re.compile(_JSON_START)
    position = 0
    while start := starts.search(text, position):
        _check_between(text, position, start.start())
        try:
            value, position = decoder.raw_decode(text, start.end())
            yield start[1] or start[2], value
            while text.startswith(("{", "["), position):
                value, position = decoder.raw_decode(text, position)
                yield None, value
        except json.JSONDecodeError as error:
            hint = "It may be cut short or edited: save the listing again."
            raise ArchflagsError(f"not valid JSON: {error.msg}", hint, line=error.lineno) from None
        except (RecursionError, ValueError):
            raise ArchflagsError("its JSON is past Python's limits", "Check the path.") from None
    _check_between(text, position, len(text))


def _check_between(text: str, start: int, end: int) -> None:
    """What is passed over must not be the rest of a damaged listing."""
    if stray := re.compile(r'(?m)^\s{0,80}(?:"[^"\n]*"\s*:|[}\]],?$|\S+ \| [A-Z]+)').search(
        text, start, end
    ):
        line = text.count("\n", 0, stray.end()) + 1
        raise ArchflagsError(
            "not valid JSON: this line stands outside any object",
            "It may have lost its start: save the listing again.",
            line=line,
        )


def _plain(node: Node) -> Any:
    if isinstance(node.value, dict):
        return {key: _plain(value) for key, value in node.value.items()}
    return list(map(_plain, node.value)) if isinstance(node.value, list) else node.value


def _yaml_documents(text: str, tool: str) -> list[Document]:
    text = re.sub(r"\A\s*[^\n]{0,200}[$#%>] (?:kubectl|oc|aws|cat) .*\n", "\n", text)
    if tool == "kubernetes":
        # kubectl prints a list's `kind` after its items.
        if "\nitems:" in text and "\nkind:" not in f"\n{text[:HEAD]}{text[-HEAD:]}":
            raise ArchflagsError("it is cut short, so nodes may be missing", "Save it again.")
        text = re.sub(_BULKY_BLOCK, lambda block: "\n" * block[0].count("\n"), text)
        # As one string, a node's hundred labels cost the parser one step.
        text = re.sub(r"(\n +labels:)(?=\n +[^\s#{]+:)", r"\1 |", text)
    return [(None, _plain(node)) for node in parse_all(text.encode(), typed=False)]


def structured_records(text: str, path: Path) -> tuple[str, Iterable[HostRecord]] | None:
    head = text[:HEAD]
    signs = {tool: re.search(sign, head) for tool, sign in _SIGNS.items()}
    found = sorted((sign.start(), tool) for tool, sign in signs.items() if sign)
    if not found:
        return None
    position, tool = found[0]
    is_json = re.search(_JSON_START, head[: position + 200]) or re.match(r'\s*"', head)
    documents = list(_json_documents(text)) if is_json else _yaml_documents(text, tool)
    reader = import_module(f"archflags.fleet.inventory.{tool}")
    return tool, reader.records(documents, path)


def at(value: Any, *keys: str) -> Any:
    """What lies below these keys; None where the document has another shape."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: Any, *keys: str) -> str:
    found = at(value, *keys)
    return found.strip() if isinstance(found, str) else ""


def list_at(value: Any, *keys: str) -> list[Any]:
    found = at(value, *keys)
    return found if isinstance(found, list) else []


def refuse_one_page(marker: str, way_out: str) -> None:
    if marker:
        raise ArchflagsError("it is one page of a longer listing, so hosts are missing", way_out)
