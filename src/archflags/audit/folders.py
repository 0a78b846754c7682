"""The paths of the command line, sorted into wheels, native files and the rest."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from archflags.audit.binary import BITCODE_MAGIC, NATIVE_MAGICS
from archflags.audit.bundle import LARGEST_SOURCE, Binary, Bundle, starts_with
from archflags.binary.file import MalformedError
from archflags.errors import ArchflagsError
from archflags.runtime.manifest import MANIFEST, read_manifest

_WHAT_TO_GIVE = "Give executables, libraries, objects, static archives, wheels, or folders of them."
_MAGICS = (*NATIVE_MAGICS, BITCODE_MAGIC)


class Inputs(NamedTuple):
    wheels: list[str]
    loose: Bundle
    skipped: int


def _fail(error: OSError) -> None:
    raise error


def _walk(folder: str) -> Iterator[str]:
    """Files come before links, so that a library goes by its real name."""
    found = []
    for parent, _, names in os.walk(folder, onerror=_fail):
        found += [os.path.join(parent, name) for name in names]
    return iter(sorted(found, key=lambda path: (os.path.islink(path), path)))


def _read(path: str) -> bytes:
    with open(path, "rb") as stream:
        return stream.read(LARGEST_SOURCE)


def _is_wheel(path: str) -> bool:
    return path.lower().endswith(".whl")


def _named_file(path: str) -> str:
    if not os.path.exists(path):
        raise ArchflagsError("there is no such file or folder", "Check the path.", path)
    if not os.path.isfile(path) or not (_is_wheel(path) or starts_with(path, _MAGICS)):
        raise ArchflagsError(
            "it is not an ELF file, a static archive or a wheel", _WHAT_TO_GIVE, path
        )
    return path


def gather(paths: Sequence[Path]) -> Inputs:
    wheels, binaries, others, seen, skipped = [], [], [], set(), 0
    for given in map(str, paths):
        in_folder = os.path.isdir(given)
        for path in _walk(given) if in_folder else [_named_file(given)]:
            real = os.path.realpath(path)
            if real in seen:
                continue
            seen.add(real)
            if not os.path.isfile(real):
                skipped += 1
            elif _is_wheel(path):
                wheels.append(path)
            elif starts_with(path, _MAGICS):
                binaries.append(Binary.read(path, path, real))
                if isinstance(binaries[-1].error, MalformedError) and not in_folder:
                    raise binaries[-1].error
            else:
                others.append(path)
    if not wheels and not binaries:
        raise ArchflagsError(
            f"found nothing to audit in {', '.join(map(str, paths))}", _WHAT_TO_GIVE
        )

    def sources() -> Iterator[bytes]:
        return (_read(path) for path in others if path.endswith(".py"))

    manifests = [
        {
            tier: [os.path.realpath(Path(path).parents[1] / file) for file in files]
            for tier, files in read_manifest(_read(path)).items()
        }
        for path in others
        if path.endswith(f".dist-info/{MANIFEST}")
    ]
    return Inputs(wheels, Bundle(binaries, sources, manifests), skipped + len(others))
