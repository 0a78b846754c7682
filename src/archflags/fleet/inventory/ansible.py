"""Ansible's facts: a file of `--tree` or of the fact cache, or what `ansible -m setup` prints."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from archflags.catalog.architectures import other_architecture
from archflags.catalog.instances import find_instance
from archflags.catalog.lookup import find_cpu
from archflags.errors import ArchflagsError
from archflags.fleet.inventory.structured import Document, at, list_at, text_at
from archflags.fleet.pasted import shows_hypervisor
from archflags.fleet.records import HostRecord

# The keys below which the `setup` module and the `debug` module put the facts.
_WRAPPERS = ("ansible_facts", "msg", "hostvars[inventory_hostname]")


def _is_one_host(value: Any) -> bool:
    """Otherwise its keys are the names of hosts, which may be `msg-1` or `ansible_controller`."""
    signs = ("ansible_", "discovered_interpreter", "processor", "unreachable", "__payload__", "msg")
    pairs = value.items() if isinstance(value, dict) else ()
    return any(
        key in _WRAPPERS or (key.startswith(signs) and not isinstance(below, dict))
        for key, below in pairs
    )


def _by_host(name: str | None, document: Any, path: Path) -> Iterator[tuple[str, Any]]:
    if name or _is_one_host(document):
        # From version 2.19, the cache puts the version of its layout before the host's name.
        prefix = r"^s\d+_" if at(document, "__payload__") else "^"
        yield name or re.sub(rf"{prefix}|\.(json|ya?ml|txt)$", "", path.name), document
        return
    # The JSON callback, `ansible-inventory --list`, or a dump of hostvars.
    tasks = [task for play in list_at(document, "plays") for task in list_at(play, "tasks")]
    tables = [at(task, "hosts") for task in tasks] or [
        at(document, "_meta", "hostvars") or document
    ]
    for table in tables:
        yield from table.items() if isinstance(table, dict) else ()


def _facts(result: Any) -> dict[str, Any]:
    """Without their wrapping, and without `ansible_` before each name."""
    if payload := text_at(result, "__payload__"):
        with suppress(ValueError, RecursionError):
            result = json.loads(payload)
    wrapped = (at(result, key) for key in _WRAPPERS)
    facts = next((value for value in wrapped if isinstance(value, dict)), result)
    pairs = facts.items() if isinstance(facts, dict) else ()
    return {key.removeprefix("ansible_"): value for key, value in pairs}


def _is_bare_metal(facts: dict[str, Any]) -> bool:
    """Ansible calls a guest a host if it has loaded KVM, and may not know a newer hypervisor."""
    maker = f"{text_at(facts, 'system_vendor')} {text_at(facts, 'product_name')}"
    return (
        text_at(facts, "virtualization_role") in ("host", "NA")
        and not list_at(facts, "virtualization_tech_guest")
        and not shows_hypervisor(maker)
    )


def _instance(facts: dict[str, Any]) -> str | None:
    """On EC2's Nitro, the product's name is the instance type."""
    on_ec2 = text_at(facts, "system_vendor") == "Amazon EC2"
    kind = text_at(facts, "ec2_instance_type") or (text_at(facts, "product_name") if on_ec2 else "")
    with suppress(ArchflagsError):
        return f"aws/{kind}" if kind and find_instance(f"aws/{kind}") else None
    return None


def _record(name: str, result: Any) -> HostRecord:
    facts = _facts(result)
    # It repeats a number, a vendor and a model for each core, or only some of the three.
    listed = list_at(facts, "processor") or [text_at(facts, "processor")]
    models = list(
        dict.fromkeys(" ".join(item.split()) for item in map(str, listed) if " " in item.strip())
    )
    flags = " ".join(map(str, list_at(facts, "flags"))) or text_at(facts, "flags")
    release = f"{text_at(facts, 'distribution')} {text_at(facts, 'distribution_version')}"
    record = HostRecord(
        name,
        os=release.strip() if text_at(facts, "distribution") else None,
        architecture=other_architecture(
            text_at(facts, "architecture") or text_at(facts, "machine")
        ),
        labels=tuple(models),
    )
    if flags:
        return record._replace(flags=flags, cpu=next(iter(models), None))
    if instance := _instance(facts):
        return record._replace(instance=instance)
    if not models:
        failed = any(at(result, key) for key in ("unreachable", "failed", "msg"))
        cause = "could not reach it or failed there" if failed else "gathered no hardware facts"
        return record._replace(doubt=f"Ansible {cause}")
    if len(models) > 1:
        return record._replace(doubt="the facts have no flags, and name several CPU models")
    named = find_cpu(models[0])
    if not _is_bare_metal(facts) or (named and named.virtual):
        why = "the facts have no flags and do not show bare metal, and a guest may have less than"
        return record._replace(doubt=f"{why} {models[0]!r}")
    return record._replace(cpu=models[0])


def records(documents: list[Document], path: Path) -> Iterator[HostRecord]:
    """A playbook reports on each host once for each task, and one of them gathered the facts."""
    results: dict[str, Any] = {}
    for name, document in documents:
        for host, result in _by_host(name, document, path):
            if host not in results or "processor" in _facts(result):
                results[host] = result
    return (_record(*pair) for pair in results.items())
