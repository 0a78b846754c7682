"""`virsh capabilities` and `virsh domcapabilities`: a CPU model and the host's differences."""

from __future__ import annotations

import re
from collections.abc import Iterator
from xml.etree import ElementTree

from archflags.catalog.architectures import other_architecture
from archflags.catalog.cpu import Cpu
from archflags.catalog.guests import find_guest, find_libvirt_model
from archflags.catalog.microarchs import microarch
from archflags.errors import ArchflagsError
from archflags.fleet.flags import features_of
from archflags.fleet.model import Host
from archflags.fleet.records import HostRecord
from archflags.isa.features import usable
from archflags.isa.levels import V1


def _model(name: str, added: list[str]) -> Cpu | None:
    # libvirt lists one of these for any real host with an older model. Without them the text gives
    # a name alone, which means what it does under `guest:`.
    is_name_alone = {"vme", "ss", "ht", "abm", "f16c", "hypervisor"}.isdisjoint(added)
    return (find_guest(name) if is_name_alone else None) or find_libvirt_model(name)


def _described(record: HostRecord, cpu: ElementTree.Element) -> HostRecord:
    name = (cpu.findtext("model") or "").strip()
    policies = {each.get("name", ""): each.get("policy", "require") for each in cpu.iter("feature")}
    added = [flag for flag, policy in policies.items() if policy in ("require", "force")]
    model = _model(name, added) if name else (microarch(V1) if "sse2" in added else None)
    if model is None:
        doubt = f"its model {name!r} is unknown" if name else "libvirt names no model for it"
        return record._replace(doubt=doubt, labels=(name,))
    removed = features_of(policies.keys() - added)
    features = usable((model.features | features_of(added)) - removed)
    described = f"libvirt's {name}, with its differences" if name else "libvirt's features"
    return record._replace(capture=Host("", features, features, described, identity=model.identity))


def _record(name: str, text: str, first_line: int) -> HostRecord:
    def tag(key: str) -> str:
        found = re.search(rf"<{key}>\s*([\w-]+)", text)
        return found[1] if found else ""

    record, of_domains = HostRecord(name), text.startswith("<domainCapabilities")
    if of_domains and tag("domain") == "qemu":
        doubt = "it describes QEMU's emulator: save `virsh capabilities`, or add `--virttype kvm`"
        return record._replace(doubt=doubt)
    # A 64-bit host offers 32-bit domains too.
    if (architecture := other_architecture(tag("arch"))) and not (
        of_domains and architecture == "i686"
    ):
        return record._replace(architecture=architecture)
    # The first such element is the host's. The rest of the document may have been left off.
    start, end = re.search(r"<cpu[\s>]", text), text.find("</cpu>")
    if not start:
        return record._replace(doubt="libvirt lists no CPU for it")
    try:
        cpu = ElementTree.fromstring(text[start.start() : max(end, 0)] + "</cpu>")
    except ElementTree.ParseError:
        line = first_line + text.count("\n", 0, start.start())
        cause = "its <cpu> element is cut short or malformed"
        raise ArchflagsError(cause, "Save the output of virsh again.", line=line) from None
    host_model = cpu.find("mode[@name='host-model']")
    return _described(record, cpu if host_model is None else host_model)


def records(text: str, name: str) -> Iterator[HostRecord]:
    """A document names no host, so the file does. A loop over hosts may have saved several."""
    before, *documents = re.split(r"(?=<(?:capabilities|domainCapabilities)[\s>])", text)
    line = before.count("\n") + 1
    for position, document in enumerate(documents, 1):
        yield _record(name if len(documents) == 1 else f"{name}-{position}", document, line)
        line += document.count("\n")
