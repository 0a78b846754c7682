"""Where an archive's files will lie once it is installed."""

from __future__ import annotations

from archflags.audit.bundle import Form, Item
from archflags.audit.contents.formats import Format
from archflags.audit.contents.tree import File, Link, ListedTree, Listing, absolute
from archflags.binary.search import SITE, wheel_location


def form_of(item: Item, listing: Listing) -> Form:
    name = item.name.lower()
    if name.endswith(".whl"):
        return Form.WHEEL
    if item.file.format in (Format.DEB, Format.RPM):
        return Form.PACKAGE
    is_conda = name.endswith(".conda") or any(one == "info/index.json" for one, _ in listing)
    return Form.CONDA if is_conda else Form.ARCHIVE


def installed(listing: Listing, form: Form) -> tuple[ListedTree, dict[str, str]]:
    """An archive's files where they will lie, and the member that each location came from."""
    prefix = SITE.partition("/lib")[0] if form is Form.CONDA else ""

    def place(name: str) -> str:
        return wheel_location(name) if form is Form.WHEEL else prefix + absolute(name)

    def placed(node: File | Link | None) -> File | Link | None:
        return Link(place(node.target), True) if isinstance(node, Link) and node.is_hard else node

    tree, members = ListedTree(), [(place(name), placed(node)) for name, node in listing]
    tree.add(members)
    names = (name.removeprefix("./") for name, _ in listing)
    return tree, {location: name for (location, _), name in zip(members, names, strict=True)}
