"""Running the compiler: every source for every tier, and each tier's link-time optimisation."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

from archflags.dispatch.flags import SPLITTING, Flags
from archflags.dispatch.sources import Text, by_file, is_fortran, may_hold_wide_vectors
from archflags.errors import ArchflagsError
from archflags.files import MIB
from archflags.isa.levels import Target
from archflags.launcher.install import install
from archflags.plan.model import Plan
from archflags.runtime.selection import tier_labels
from archflags.tiers.commands import Processes
from archflags.toolchain.identify import identify
from archflags.toolchain.suffixes import ASSEMBLY

Value = TypeVar("Value")

# What a launcher that ran before us left for the next one. A tier's launcher starts afresh.
_HANDED_ON = tuple(
    f"ARCHFLAGS_{word}" for word in ("FINAL", "LEVEL", "EXTRAS", "ADDED", "LAUNCHERS", "TYPES")
)
_UNALIGNED = "-Wa,-muse-unaligned-vector-move"
# From these versions on, AddressSanitizer would register every tier's copy of a variable.
_REGISTERS_ALL = {"clang": (17,), "icx": (2024,)}


class Request(NamedTuple):
    plan: Plan
    compiler: Sequence[str]
    sources: Sequence[Path]
    flags: Flags
    output: Path
    #: Compiles at once; by default, one for each core.
    jobs: int | None = None
    #: Types that may differ between tiers, since the user knows that no other code looks inside.
    private_types: Sequence[str] = ()
    #: Other sources of the same tiers are merged separately, and may call into these.
    has_siblings: bool = False


class Compiles:
    """The compiles of one request, in `folder`. Leaving the `with` block ends those that run."""

    def __init__(self, request: Request, targets: Sequence[Target], folder: Path) -> None:
        self.request, self.targets, self.folder = request, targets, folder
        self.compiler = identify(request.compiler)
        self._labels = dict(zip(targets, tier_labels(targets), strict=True))
        self._launchers = {target: install(request.plan, target).launcher for target in targets}
        self._processes = Processes()
        self._pool = ThreadPoolExecutor(request.jobs or len(os.sched_getaffinity(0)))
        self._said: set[str] = set()
        self._saying = threading.Lock()
        self._scratch = folder / "scratch"
        self._scratch.mkdir(exist_ok=True)
        self._environment = {
            # Every tier gets the same __TIME__. The compilers take this for UTC, and print no zone.
            "SOURCE_DATE_EPOCH": str(int(time.time()) + time.localtime().tm_gmtoff),
            **{name: value for name, value in os.environ.items() if name not in _HANDED_ON},
            "TMPDIR": str(self._scratch),
        }
        #: For each tier, the text of each source. Empty for assembly and Fortran.
        self.texts: dict[Target, list[Text]] = {}
        #: The numbers of the sources that are compiled with debug information for our own use.
        self.described: set[int] = set()
        #: No code counts on an alignment that it asked of a COMMON block.
        self.moves_unaligned = False

    def __enter__(self) -> Compiles:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._processes.stop()
        self._pool.shutdown()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def in_parallel(self, tasks: Iterable[Callable[[], Value]]) -> list[Value]:
        return [future.result() for future in [self._pool.submit(task) for task in tasks]]

    def scratch_file(self, suffix: str) -> Path:
        return self._scratch / f"{os.urandom(6).hex()}{suffix}"

    def run(
        self, target: Target, *arguments: str | Path, describe: bool = False
    ) -> tuple[bool, str]:
        """Whether the compiler succeeded for this tier, and what it printed."""
        command = [self._launchers[target], *self.request.compiler, *arguments]
        environment = self._environment | ({"ARCHFLAGS_TYPES": "all"} if describe else {})
        log, succeeded = self.scratch_file(".log"), True
        try:
            self._processes.run(list(map(str, command)), None, environment, log)
        except subprocess.CalledProcessError:
            succeeded = False
        if not succeeded and shutil.disk_usage(self.folder).free < MIB:
            raise ArchflagsError("its disk is full", "Make room there.", self.request.output)
        return succeeded, log.read_text("utf-8", "replace")

    def _show(self, messages: str) -> None:
        """Most warnings are the same for every tier."""
        with self._saying:
            if messages not in self._said:
                self._said.add(messages)
                sys.stderr.write(messages)

    def _run_on(self, target: Target, n: int, *arguments: str | Path, quiet: bool = False) -> None:
        source, flags = self.request.sources[n], self.request.flags.common
        succeeded, messages = self.run(
            target, *flags, *arguments, source, describe=n in self.described
        )
        if not (succeeded and quiet):
            self._show(messages)
        if not succeeded:
            raise ArchflagsError(f"it does not compile for {target.name}", file=source)

    def preprocess(self) -> None:
        """A source whose text is the same in every tier has the same types too."""

        def text(target: Target, n: int) -> Text:
            source = self.request.sources[n]
            if len(self.targets) == 1 or is_fortran(source) or source.suffix in ASSEMBLY:
                return {}
            output = self.scratch_file(".i")
            self._run_on(target, n, "-E", "-o", output, quiet=True)
            return by_file(output.read_text("utf-8", "replace"))

        numbers = range(len(self.request.sources))
        futures = {t: [self._pool.submit(text, t, n) for n in numbers] for t in self.targets}
        self.texts = {target: [one.result() for one in own] for target, own in futures.items()}
        for n, (best, *others) in enumerate(zip(*self.texts.values(), strict=True)):
            if any(other != best for other in others) or may_hold_wide_vectors(best):
                self.described.add(n)

    def objects(self, target: Target) -> list[Path]:
        """A tier's object for each source. A depfile lies beside each, if asked for."""
        named = enumerate(self.request.sources)
        return [self.folder / f"{self._labels[target]}-{n}-{s.stem[:80]}.o" for n, s in named]

    def _adaptations(self, source: Path) -> list[str]:
        """Flags under which the project's sanitizer or profile suits an object of several tiers."""
        flags, output, family = self.request.flags, self.request.output, self.compiler.family
        added = []
        since = _REGISTERS_ALL.get(family)
        if since and self.compiler.version >= since and flags.last(r"-fsanitize=.*address.*"):
            added.append("-fno-sanitize-address-globals-dead-stripping")
        is_profiled = flags.last(r"-fprofile-(generate|use)(=.*)?|-fbranch-probabilities")
        is_covered = flags.last(r"--?coverage|-ftest-coverage")
        if family == "gcc" and self.compiler.version >= (11,) and is_profiled and not is_covered:
            # GCC counts before it vectorises, so all tiers use the profile of a plain compile.
            stem = output.stem + f"-{source.stem}" * (len(self.request.sources) > 1)
            folder = f"{output.parent}/" if output.parent != Path() else ""
            added += ["-dumpdir", folder, "-dumpbase", stem]
        return added + [_UNALIGNED] * (self.moves_unaligned and is_fortran(source))

    def compile(self, more: Sequence[str]) -> None:
        sources, depending = self.request.sources, self.request.flags.depending
        fortran = [n for n, source in enumerate(sources) if is_fortran(source)]
        if fortran and self.compiler.family == "gcc":
            # gfortran aligns COMMON to the widest vector, but another file may define the block.
            trial = "-c", "-x", "assembler", os.devnull, "-o", str(self.scratch_file(".o"))
            self.moves_unaligned = self.run(self.targets[-1], _UNALIGNED, *trial)[0]

        def build(*jobs: tuple[Target, int]) -> None:
            for target, n in jobs:
                output = self.objects(target)[n]
                depfile = [*depending, "-MF", str(output.with_suffix(".d"))] if depending else []
                own = self._adaptations(sources[n])
                self._run_on(target, n, *SPLITTING, *more, *own, *depfile, "-o", output, "-c")

        # Fortran's compiles write and read the same module files, so they take turns.
        batches = [[(target, n) for n in fortran for target in self.targets]]
        batches += [[(t, n)] for n in range(len(sources)) if n not in fortran for t in self.targets]
        for future in [self._pool.submit(build, *batch) for batch in batches]:
            future.result()

    def optimise_together(self, target: Target) -> Path | None:
        """One object of machine code from a tier's LTO objects; None if no linker here can."""
        flags, output = self.request.flags, self.objects(target)[0].with_suffix(".lto.o")
        if self.compiler.family == "gcc":
            own = [flag for flag in flags.common if flag.startswith(("-f", "-O", "-g", "-Wa,"))]
            own += ["-g"] * bool(self.described) + [_UNALIGNED] * self.moves_unaligned
            ways = [[*own, "-flto", "-flto-partition=one", "-flinker-output=nolto-rel"]]
            ways[0].append("-fuse-ld=bfd")
        else:
            level = flags.last(r"-O.*") or "-O2"
            ways = [[level, "-flto", f"-fuse-ld={linker}"] for linker in ("bfd", "lld")]
        for way in ways:
            partial = "-r", "-nostdlib", *way, *SPLITTING
            succeeded, messages = self.run(target, *partial, "-o", output, *self.objects(target))
            if succeeded:
                self._show(messages)
                return output
        return None
