"""From sources to one object that holds every tier."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from archflags.binary.file import BITCODE_MAGIC, ET_REL, MAGIC
from archflags.binary.writer import object_bytes
from archflags.dispatch.compiling import Compiles, Request
from archflags.dispatch.depfile import write_depfile
from archflags.dispatch.joining import Joined, join_tiers
from archflags.dispatch.refusals import DifferingDataError, readable
from archflags.dispatch.sources import SUFFIXES
from archflags.errors import ArchflagsError
from archflags.files import replacing
from archflags.plan.losses import lost_tiers
from archflags.templating import TEMPLATES
from archflags.text import shortened_list
from archflags.toolchain.binutils import link_partially
from archflags.toolchain.buildable import buildable_tiers

Say = Callable[[str], None]

_UNFOLDED = ("-w", "-include", str(TEMPLATES / "c" / "unfolded.h"))


class StrictError(ArchflagsError):
    """The object would be sound, but not all that the fleet asks for."""

    status = 1


@contextmanager
def _work_folder(output: Path) -> Iterator[Path]:
    """Its name never changes, for ccache's sake. Coverage notes and the like stay in it."""
    folder = output.absolute().with_name(f"{output.name}.tiers")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield folder
    finally:
        for path in folder.glob("x86_64*.[od]"):
            path.unlink()
        with suppress(OSError):
            folder.rmdir()


def _is_object(path: Path) -> bool:
    with path.open("rb") as stream:
        head = stream.read(17)
    is_elf = head.startswith(MAGIC) and head.endswith(bytes([ET_REL]))
    return is_elf or head.startswith(BITCODE_MAGIC) or not head


def _check_files(request: Request) -> None:
    output, language = request.output, request.flags.last(r"-x.*")
    for source in request.sources:
        if not source.is_file():
            raise ArchflagsError("there is no such source file", "Check the path.", source)
        if source.suffix not in SUFFIXES and not language:
            cause = "it is not a C, C++ or Fortran source"
            raise ArchflagsError(cause, "Link objects afterwards.", source)
        if output.exists() and os.path.samefile(source, output):
            raise ArchflagsError("the output would replace a source", "Give -o a new name.", source)
    if output.is_file() and not _is_object(output):
        cause = "the output would replace a file that is not an object"
        raise ArchflagsError(cause, "Give -o a new name, or remove the file.", output)


def _compile(compiles: Compiles, more: Sequence[str], say: Say) -> list[list[Path]]:
    """The machine code of each tier. Only calls within a tier can be optimised at link time."""
    request = compiles.request
    if request.flags.wants_lto and len(request.sources) > 1:
        # A partial link takes any function for one that another library may replace.
        compiles.compile([*more, "-flto", "-fno-semantic-interposition"])
        links = (partial(compiles.optimise_together, target) for target in compiles.targets)
        optimised = [[path] for path in compiles.in_parallel(links) if path]
        if len(optimised) == len(compiles.targets):
            return optimised
        say(
            f"link-time optimisation is lost among {shortened_list(map(str, request.sources))}: "
            f"{compiles.compiler} cannot link them with -r. Install its linker plugin, or lld"
        )
    compiles.compile([*more, "-fno-lto"])
    return [compiles.objects(target) for target in compiles.targets]


def _build(compiles: Compiles, say: Say) -> tuple[Joined, list[Path]]:
    """The joined tiers, and the baseline's objects."""
    compiles.preprocess()
    objects = _compile(compiles, (), say)
    try:
        return join_tiers(compiles, objects, say), objects[-1]
    except DifferingDataError:
        if compiles.compiler.family == "gcc":
            raise
    objects = _compile(compiles, _UNFOLDED, say)
    return join_tiers(compiles, objects, say), objects[-1]


def make_object(request: Request, say: Say, *, strict: bool = False) -> None:
    _check_files(request)
    output, flags = request.output, request.flags
    targets, messages = buildable_tiers(request.plan, request.compiler, flags.common)
    for message in messages:
        say(message)
    loss = lost_tiers(request.plan, targets)
    if loss and strict:
        raise StrictError(loss)
    with (
        replacing(output) as scratch,
        _work_folder(output) as folder,
        Compiles(request, targets, folder) as compiles,
    ):
        (merged, unresolved), parts = _build(compiles, say)
        if unresolved:
            need = f"only tiers above the baseline call {readable(unresolved)}"
            if strict:
                raise StrictError(f"{need}, which no dispatched source defines")
            say(f"{need}: unless the link defines it, the result loads on no machine")
        if merged:
            parts = [compiles.scratch_file(".o")]
            parts[0].write_bytes(object_bytes(merged))
        # This also joins the tiers' unwind tables and debug information.
        strip_debug = bool(compiles.described) and not flags.wants_debugging
        link_partially(parts, scratch, strip_debug=strip_debug)
        if flags.depending:
            rules = (own.with_suffix(".d") for t in targets for own in compiles.objects(t))
            tuning = request.plan.fleet.tuning
            write_depfile(flags.depfile, filter(Path.exists, rules), [tuning] if tuning else [])
    if flags.wants_lto:
        say(
            f"link-time optimisation stops at {shortened_list(s.name for s in request.sources)}: "
            "calls to and from other sources are not inlined. Dispatch hot callers and callees "
            "together"
        )
    if loss:
        say(loss)
