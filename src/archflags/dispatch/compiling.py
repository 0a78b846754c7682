"""Running the compiles: every source for every tier, and the resolver."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from archflags.cache import cache_folder, digest
from archflags.dispatch.flags import SPLITTING, Flags
from archflags.dispatch.stubs import RESOLVER_FLAGS, resolver_source
from archflags.dispatch.vectors import may_hold_wide_vectors
from archflags.errors import ArchflagsError
from archflags.files import replacing
from archflags.isa.levels import Target
from archflags.launcher.install import install
from archflags.plan.model import Plan
from archflags.runtime.selection import tier_labels
from archflags.toolchain.programs import PAST_THE_SHIMS, run

CXX_SUFFIXES = (".cc", ".cp", ".cpp", ".cxx", ".c++", ".C", ".CPP")
SUFFIXES = (".c", ".s", ".S", *CXX_SUFFIXES)

# What a launcher that ran before us left for the next one. A tier's launcher starts afresh.
_HANDED_ON = tuple(
    f"ARCHFLAGS_{word}" for word in ("FINAL", "LEVEL", "EXTRAS", "ADDED", "LAUNCHERS")
)


class Request(NamedTuple):
    plan: Plan
    compiler: Sequence[str]
    sources: Sequence[Path]
    flags: Flags
    #: Compiles at once; by default, one for each core.
    jobs: int | None = None


class Compiled(NamedTuple):
    #: For each tier, an object for each source. A depfile lies beside each, if asked for.
    objects: list[list[Path]]
    #: The sources, preprocessed for the best tier.
    texts: list[str]
    resolver: Path


def _environment() -> dict[str, str]:
    # Every tier gets the same __TIME__. The compilers take this for UTC, and print no zone.
    now = str(int(time.time()) + time.localtime().tm_gmtoff)
    kept = {name: value for name, value in os.environ.items() if name not in _HANDED_ON}
    return {"SOURCE_DATE_EPOCH": now, **kept}


def _resolver(compiler: Sequence[str], targets: Sequence[Target]) -> Path:
    source = resolver_source(targets)
    path = cache_folder() / "resolvers" / f"{digest(source, list(compiler), RESOLVER_FLAGS)}.o"
    if not path.exists():
        with replacing(path) as scratch:
            run(
                [*compiler, *RESOLVER_FLAGS, "-c", "-x", "c", "-", "-o", scratch],
                purpose="compile the tier selection",
                input=source,
                env=os.environ | PAST_THE_SHIMS,
            )
    return path


def compile_tiers(
    request: Request, targets: Sequence[Target], folder: Path, more: Sequence[str] = ()
) -> Compiled:
    flags, environment = request.flags, _environment()
    said: set[str] = set()

    def run_compiler(target: Target, source: Path, *arguments: str | Path) -> str:
        command = [launchers[target], *request.compiler, *flags.common, *more, *arguments, source]
        done = run(command, env=environment)
        # Most warnings are the same for every tier.
        if done.stderr not in said and (done.returncode or "-E" not in arguments):
            said.add(done.stderr)
            sys.stderr.write(done.stderr)
        if done.returncode:
            raise ArchflagsError(f"it does not compile for {target.name}", file=source)
        return done.stdout

    def build(target: Target, source: Path, output: Path) -> str:
        """Returns the preprocessed source for the best tier, and nothing for the others."""
        text = (
            run_compiler(target, source, "-E", "-P") if target == targets[0] != targets[-1] else ""
        )
        describing = ["-g"] if may_hold_wide_vectors(text) else []
        depfile = ["-MF", str(output.with_suffix(".d"))] if flags.depending else []
        run_compiler(
            target, source, *SPLITTING, *flags.depending, *depfile, *describing, "-o", output, "-c"
        )
        return text

    launchers = {target: install(request.plan, target).launcher for target in targets}
    objects = [
        [folder / f"{label}-{n}-{source.stem[:80]}.o" for n, source in enumerate(request.sources)]
        for label in tier_labels(targets)
    ]
    pool = ThreadPoolExecutor(request.jobs or len(os.sched_getaffinity(0)))
    try:
        builds = [
            pool.submit(build, target, source, outputs[n])
            for n, source in enumerate(request.sources)
            for target, outputs in zip(targets, objects, strict=True)
        ]
        resolver = pool.submit(_resolver, request.compiler, targets)
        return Compiled(objects, [future.result() for future in builds], resolver.result())
    finally:
        pool.shutdown(cancel_futures=True)
