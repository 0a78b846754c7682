"""`kubectl get nodes`, as JSON or YAML."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from archflags.catalog.architectures import OtherArchitectureError, other_architecture
from archflags.catalog.instances import find_instance
from archflags.errors import ArchflagsError
from archflags.fleet.inventory.cpu_labels import host_by_labels
from archflags.fleet.inventory.structured import Document, at, list_at, refuse_one_page, text_at
from archflags.fleet.records import HostRecord

# Alibaba Cloud's provider IDs have no scheme. OpenStack's flavours borrow the names of EC2's types.
_KNOWN_CLOUDS = ("aws", "gce", "azure", "alicloud")
_LABEL_LINE = r"""(?m)^["']?([^\s"':#]+)["']?: *["']?([^\s"']*)"""
_RELEASE = "feature.node.kubernetes.io/system-os_release"


def _labels(node: Any) -> dict[str, str]:
    labels = at(node, "metadata", "labels")
    if isinstance(labels, str):
        return dict(re.findall(_LABEL_LINE, labels))
    pairs = labels.items() if isinstance(labels, dict) else ()
    return {key: value if isinstance(value, str) else str(value).lower() for key, value in pairs}


def _cloud_instance(node: Any, kind: str) -> str | None:
    """The instance type, if it is that of a cloud in the catalog, and not `k3s` or the like."""
    scheme, found, _ = text_at(node, "spec", "providerID").partition("://")
    return kind if (not found or scheme in _KNOWN_CLOUDS) and find_instance(kind) else None


def _record(node: Any) -> HostRecord:
    labels, info = _labels(node), at(node, "status", "nodeInfo")
    name = text_at(node, "metadata", "name") or labels.get("kubernetes.io/hostname")
    if not name:
        raise ArchflagsError("a node has no name", "It may be cut short: save the listing again.")
    release = " ".join(labels.get(f"{_RELEASE}.{key}", "") for key in ("ID", "VERSION_ID"))
    record = HostRecord(name, os=text_at(info, "osImage") or release.strip() or None)

    def well_known(prefix: str, key: str) -> str:
        return labels.get(f"{prefix}/{key}") or labels.get(f"beta.kubernetes.io/{key}", "")

    machine = text_at(info, "architecture") or well_known("kubernetes.io", "arch")
    if architecture := other_architecture(machine):
        return record._replace(architecture=architecture)
    kind, instance = well_known("node.kubernetes.io", "instance-type"), None
    try:
        instance = _cloud_instance(node, kind)
    except OtherArchitectureError as error:
        if not machine:
            return record._replace(architecture=error.architecture)
    try:
        if host := host_by_labels(labels, instance):
            return record._replace(capture=host)
        if instance:
            return record._replace(instance=instance)
        doubt = f"the instance type {kind!r} is unknown" if kind else "there is no instance type"
        doubt += ", and no label of node-feature-discovery or KubeVirt"
    except ArchflagsError as error:
        doubt = error.cause
    return record._replace(doubt=doubt, labels=(kind, *map("=".join, labels.items())))


def _is_a_node(item: Any) -> bool:
    """The API leaves `kind` out of a list's items, and `kubectl get nodes,pods` mixes kinds."""
    return text_at(item, "kind").lower() in ("", "node") or bool(at(item, "status", "nodeInfo"))


def records(documents: list[Document], path: Path) -> Iterator[HostRecord]:
    for _, last in documents[-1:]:
        refuse_one_page(text_at(last, "metadata", "continue"), "Save `kubectl get nodes -o json`.")
    for _, document in documents:
        is_list = isinstance(document, dict) and "items" in document
        items = list_at(document, "items") if is_list else list_at(document) or [document]
        if text_at(document, "kind").lower() in ("", "list", "nodelist", "node"):
            yield from map(_record, filter(_is_a_node, items))
