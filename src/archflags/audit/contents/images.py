"""Container images, in the layouts of `docker save` and of OCI.

https://github.com/opencontainers/image-spec
https://github.com/moby/docker-image-spec
"""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from archflags.audit.contents import limits
from archflags.audit.contents.formats import PLAIN, Format
from archflags.audit.contents.limits import Budget, LimitError
from archflags.audit.contents.store import Store
from archflags.audit.contents.tree import File, ListedTree, Listing, Tree, absolute
from archflags.audit.workers import cores
from archflags.binary.file import MalformedError
from archflags.errors import ArchflagsError
from archflags.isa.levels import V1, Level, find_level

MOST_MANIFESTS, MOST_LAYERS = 1000, 1000
_BLOB = re.compile(r"/[0-9a-f]{64}")
_NAME_LABELS = ("io.containerd.image.name", "org.opencontainers.image.ref.name")


class Layer(NamedTuple):
    #: Where it lies in the layout. None of it may be there, if it was never downloaded.
    location: str
    #: The step of the build that made it, if the image records that.
    step: str = ""


class Settings(NamedTuple):
    """How a container of the image starts."""

    command: tuple[str, ...] = ()
    environment: Mapping[str, str] = {}
    folder: str = "/"


class Image(NamedTuple):
    """The build of an image for one platform."""

    tag: str
    os: str
    architecture: str
    variant: str
    #: None where the index lists the platform, and its content was not saved.
    layers: tuple[Layer, ...] | None = None
    settings: Settings = Settings()

    @property
    def platform(self) -> str:
        return "/".join(filter(None, (self.os, self.architecture, self.variant)))

    @property
    def is_x86_64(self) -> bool:
        return self.architecture in ("amd64", "x86_64", "x86-64")

    @property
    def level(self) -> Level:
        return find_level(f"x86-64-{self.variant}") or V1


def _blob(digest: str) -> str:
    return absolute(f"blobs/{digest.replace(':', '/')}")


def _words(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else list(map(str, value or ()))


class _Layout:
    def __init__(self, tree: Tree, store: Store) -> None:
        self._tree, self._store, self._manifests = tree, store, 0

    def document(self, location: str) -> Any:
        if not (file := self._tree.find(location)):
            raise MalformedError(f"{location[1:]} is missing from the image")
        # A configuration may hold secrets, and so stays out of the cache.
        return json.loads(self._store.read(file))

    def _located(self, descriptor: dict[str, Any]) -> str:
        """`skopeo copy` to `dir:` keeps its blobs at the top."""
        beside = absolute(descriptor["digest"].partition(":")[2])
        return beside if self._tree.find(beside) else _blob(descriptor["digest"])

    def image(self, tag: str, config_at: str, layers: list[str], platform: Any = None) -> Image:
        if len(layers) > MOST_LAYERS:
            raise LimitError(f"it has over the limit of {MOST_LAYERS:,} layers")
        config = self.document(config_at)
        platform = {"os": "linux", "architecture": "amd64", **config, **(platform or {})}
        run = config.get("config") or {}
        history = [step for step in config.get("history") or () if not step.get("empty_layer")]
        steps = [str(step.get("created_by") or "") for step in history]
        settings = Settings(
            (*_words(run.get("Entrypoint")), *_words(run.get("Cmd"))),
            {name: value for name, _, value in (v.partition("=") for v in _words(run.get("Env")))},
            absolute(run.get("WorkingDir") or "/"),
        )
        made = map(Layer, layers, steps) if len(steps) == len(layers) else map(Layer, layers)
        return _platform(tag, platform)._replace(layers=tuple(made), settings=settings)

    def of_docker(self, manifest: list[Any]) -> Iterator[Image]:
        for number, entry in enumerate(manifest, 1):
            tag = str((entry.get("RepoTags") or [f"image {number}"])[0])
            yield self.image(tag, absolute(entry["Config"]), list(map(absolute, entry["Layers"])))

    def of_manifest(self, document: Any, tag: str = "", platform: Any = None) -> Iterator[Image]:
        """The images of a manifest, or of an index of manifests and indexes."""
        self._manifests += 1
        if self._manifests > MOST_MANIFESTS:
            raise LimitError(f"it has over the limit of {MOST_MANIFESTS:,} manifests")
        if "manifests" not in document:
            # Signatures and other artifacts have configurations of other types.
            if "image" in document["config"].get("mediaType", "image"):
                layers = list(map(self._located, document["layers"]))
                yield self.image(tag, self._located(document["config"]), layers, platform)
            return
        for number, entry in enumerate(document["manifests"], 1):
            labels, own = entry.get("annotations") or {}, entry.get("platform")
            names = [str(labels[label]) for label in _NAME_LABELS if label in labels]
            name = tag or next(iter(names), "" if own else f"image {number}")
            # A build's attestations pose as a platform.
            if own and own.get("architecture") == "unknown":
                continue
            if own and not self._tree.find(self._located(entry)):
                yield _platform(name, own)
            else:
                yield from self.of_manifest(self.document(self._located(entry)), name, own)


def _platform(tag: str, fields: dict[str, Any]) -> Image:
    system, architecture, variant = (
        str(fields.get(key) or "") for key in ("os", "architecture", "variant")
    )
    return Image(tag, system, architecture, variant)


def is_layout(tree: Tree, store: Store) -> bool:
    if tree.find("/index.json") and (tree.find("/oci-layout") or tree.is_folder("/blobs")):
        return True
    manifest = tree.find("/manifest.json")
    return bool(manifest and store.from_bytes(manifest, _lists_layers))


def _lists_layers(text: bytes) -> bool:
    """Whether a manifest.json is Docker's or skopeo's: many other things have that name."""
    keys = ((b'"Layers"', b'"Config"'), (b'"layers"', b'"schemaVersion"'))
    return any(first in text and second in text for first, second in keys)


def _told_apart(found: Iterable[Image]) -> list[Image]:
    """Builds with one tag are one image, so a second build for one platform gets another tag."""
    images: dict[tuple[str, str], Image] = {}
    for number, image in enumerate(found, 1):
        is_second = images.get((image.tag, image.platform), image) != image
        if is_second and image.is_x86_64 and image.os == "linux":
            image = image._replace(tag=f"{image.tag} image {number}".strip())
        images[image.tag, image.platform] = image
    return list(images.values())


def find_images(tree: Tree, store: Store) -> list[Image]:
    layout = _Layout(tree, store)
    try:
        # Docker writes both, and only the index lists every platform.
        document = layout.document("/index.json" if tree.find("/index.json") else "/manifest.json")
        is_dockers = isinstance(document, list)
        return _told_apart(
            layout.of_docker(document) if is_dockers else layout.of_manifest(document)
        )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise MalformedError(f"the image's manifest cannot be read ({error!r:.80})") from None


def strays(layout: Tree, found: list[Image]) -> list[str]:
    """The files beside the images that may hold code. Blobs that nothing uses are left-overs."""
    layers = {layout.resolve(layer.location) for image in found for layer in image.layers or ()}
    return [
        location
        for location, file in layout.walk()
        if file.format not in PLAIN and location not in layers and not _BLOB.search(location)
    ]


def _listing(layout: Tree, layer: Layer, store: Store, budget: Budget) -> Listing:
    file = layout.find(layer.location)
    if file is None:
        raise MalformedError("it is missing")
    folder, name = posixpath.split(layer.location)
    if folder == "/blobs/sha256" and file.digest not in ("", name):
        raise MalformedError("its content is not what its digest says")
    if not (file.path or file.digest):
        raise MalformedError("it is not a tar archive")
    # Read as a stream, a layer may be empty, or lack the end mark that some builders leave out.
    return store.members(file._replace(format=Format.LAYER), "", budget)


def unpack(
    image: Image, layout: Tree, store: Store, outer: Budget, say: Callable[[str], None]
) -> ListedTree:
    """The files that a container starts with."""
    from concurrent.futures import ThreadPoolExecutor

    layers, tree = image.layers or (), ListedTree()
    outer.allow(limits.LAYER_RATIO_FROM)
    sizes = [(layout.find(layer.location) or File(Format.OTHER)).size for layer in layers]
    budgets = [Budget(size, outer, limits.LAYER_RATIO_FROM) for size in sizes]
    store.prepare()
    with ThreadPoolExecutor(cores()) as pool:
        futures = [
            pool.submit(_listing, layout, layer, store, budget)
            for layer, budget in zip(layers, budgets, strict=True)
        ]
        try:
            for number in range(1, len(layers) + 1):
                say(f"reading layer {number} of {len(layers)}")
                tree.add_layer(futures.pop(0).result(), number)
        except ArchflagsError as error:
            error.cause = f"layer {number}: {error.cause}"
            raise
        finally:
            for budget in budgets:
                budget.cancelled = True
    return tree
