"""Compiling the C that archflags adds to users' files. It is the same for many builds."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from archflags.binary.objects import read_object
from archflags.cache import cache_folder, digest
from archflags.errors import ArchflagsError
from archflags.files import replacing
from archflags.toolchain.identify import identify
from archflags.toolchain.programs import PAST_THE_SHIMS, run

#: For code that runs on any CPU and calls no library. Distributions switch some of these on.
_FREESTANDING = (
    *("-march=x86-64", "-mtune=generic", "-std=gnu11", "-O1", "-g0", "-w", "-ffreestanding"),
    *("-fno-lto", "-U_FORTIFY_SOURCE", "-fno-stack-protector", "-fno-sanitize=all"),
)


def own_object(what: str, source: str, compiler: Sequence[str], flags: Sequence[str]) -> Path:
    """An object in the cache. Its source must include no header."""
    command = [*compiler, *_FREESTANDING, *flags]
    path = cache_folder() / "objects" / f"{digest(source, command, identify(compiler))}.o"
    # A crash or a full disk may have left the cached one short.
    with suppress(OSError, ArchflagsError):
        read_object(path)
        return path
    with replacing(path) as scratch:
        run(
            [*command, "-pipe", "-c", "-x", "c", "-", "-o", scratch],
            purpose=f"compile {what}",
            input=source,
            env=os.environ | PAST_THE_SHIMS,
        )
    return path
