"""From sources to one object that holds every tier."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from archflags.binary.writer import object_bytes
from archflags.cache import cache_folder
from archflags.dispatch.compiling import SUFFIXES, Compiled, Request, compile_tiers
from archflags.dispatch.joining import join_tiers
from archflags.dispatch.refusals import DifferingDataError
from archflags.errors import ArchflagsError
from archflags.files import replacing
from archflags.templating import TEMPLATES
from archflags.toolchain.binutils import link_partially
from archflags.toolchain.buildable import buildable_tiers
from archflags.toolchain.identify import identify

_UNFOLDED = ("-w", "-include", str(TEMPLATES / "c" / "unfolded.h"))


@contextmanager
def _work_folder(output: Path) -> Iterator[Path]:
    """Its name never changes, for ccache's sake. Coverage notes and the like stay in it."""
    folder = output.absolute().with_name(f"{output.name}.tiers")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield folder
    finally:
        for path in folder.glob("*.[od]"):
            path.unlink()
        with suppress(OSError):
            folder.rmdir()


def _join_depfiles(compiled: Compiled, depfile: Path) -> None:
    """A header may be included by one tier alone. Make and Ninja add up rules for one target."""
    rules = (path.with_suffix(".d") for objects in compiled.objects for path in objects)
    # The launchers' own headers are in the cache, which may be emptied or written at any time.
    ours = re.escape(os.fsencode(cache_folder())) + rb"/\w+/[\w.]+\.h:?"
    texts = (re.sub(ours, b"", path.read_bytes()) for path in rules if path.exists())
    with replacing(depfile) as scratch:
        scratch.write_bytes(b"".join(dict.fromkeys(texts)))


def _check_sources(request: Request, output: Path) -> None:
    names_language = any(flag.startswith("-x") for flag in request.flags.common)
    for source in request.sources:
        if not source.is_file():
            raise ArchflagsError("there is no such source file", "Check the path.", source)
        if source.suffix not in SUFFIXES and not names_language:
            raise ArchflagsError("it is not a C or C++ source", "Link objects afterwards.", source)
        if output.exists() and os.path.samefile(source, output):
            raise ArchflagsError("the output would replace a source", "Give -o a new name.", source)


def make_object(
    request: Request, output: Path, say: Callable[[str], None], *, has_siblings: bool = False
) -> None:
    _check_sources(request, output)
    targets, messages = buildable_tiers(request.plan, request.compiler, request.flags.common)
    for message in messages:
        say(message)
    with replacing(output) as scratch, _work_folder(output) as folder:
        compiled = compile_tiers(request, targets, folder)
        try:
            merged = join_tiers(compiled, targets, has_siblings, say)
        except DifferingDataError:
            if identify(request.compiler).family == "gcc":
                raise
            compiled = compile_tiers(request, targets, folder, _UNFOLDED)
            merged = join_tiers(compiled, targets, has_siblings, say)
        parts = compiled.objects[-1]
        if merged:
            parts = [folder / "merged.o"]
            parts[0].write_bytes(object_bytes(merged))
        # This also joins the tiers' unwind tables and debug information.
        link_partially(parts, scratch)
        if request.flags.depending:
            _join_depfiles(compiled, request.flags.depfile)
