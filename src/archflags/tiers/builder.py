"""Building a project once for each tier, side by side, with any command."""

from __future__ import annotations

import filecmp
import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

from archflags.enforce.held import check_outputs
from archflags.enforce.outputs import compiled_file
from archflags.errors import ArchflagsError
from archflags.fleet.machine import this_host
from archflags.isa.levels import Target
from archflags.launcher.events import Event, recording
from archflags.plan.losses import lost_tiers
from archflags.plan.model import Plan, Tier
from archflags.plan.tiers import best_first
from archflags.reporting import progress
from archflags.text import grouped
from archflags.tiers import generators
from archflags.tiers.binaries import read_binaries
from archflags.tiers.commands import Processes, finished
from archflags.tiers.debug_info import Descriptions, keep_descriptions, strip_added
from archflags.tiers.environment import start_cache_server, tier_environment, with_fleet_in
from archflags.tiers.failures import BuildError
from archflags.tiers.folders import files_below, remove_tree
from archflags.tiers.source import Source
from archflags.toolchain.buildable import buildable_tiers
from archflags.toolchain.identify import compiler_command

T = TypeVar("T")

#: Each file's name in the result, and where it lies. A tree also has folders and links.
Files = Mapping[str, Path]

FOLDER_MARK = b"<build>"


class LostTierError(ArchflagsError):
    """Under --strict, a tier was left out."""

    status = 1


class Site(NamedTuple):
    """Where and how one tier is built."""

    target: Target
    #: The project's folder, in a clean copy.
    project: Path
    environ: Mapping[str, str]
    #: A folder for the build's own use, which goes when the build ends.
    scratch: Path
    #: A path, not yet created, for the files that the build hands back.
    output: Path
    #: Runs the build's commands, so that another tier's failure can stop them.
    processes: Processes
    #: What goes before each command, where this machine cannot run the tier's own programs.
    supervisor: Sequence[str] = ()

    @property
    def log(self) -> Path:
        return self.scratch / "log"

    @property
    def launcher_folder(self) -> Path:
        return Path(self.environ["ARCHFLAGS_TIER_LAUNCHER"]).parent

    def run(self, command: Sequence[str], extra_environ: Mapping[str, str] | None = None) -> None:
        """As `subprocess.check_call`, in the project's folder, with all output added to the log."""
        environ = {**self.environ, **(extra_environ or {})}
        self.processes.run([*self.supervisor, *command], str(self.project), environ, self.log)


class Build(NamedTuple):
    target: Target
    files: Files
    #: The folders that only this build has, such as those of its sources and its shims.
    folders: tuple[Path, ...]
    #: Some compiler ran through the tier's shims.
    held: bool = True
    #: The linked files that came with the sources.
    prebuilt: frozenset[str] = frozenset()
    #: The files with each library's debug information.
    descriptions: Mapping[str, Descriptions] = {}
    #: What the check of its code left open, for the summary.
    remarks: Sequence[str] = ()

    def without_paths(self, data: bytes) -> bytes:
        """Files that differ only by where they were built count as the same."""
        for folder in self.folders:
            data = data.replace(os.fsencode(folder), FOLDER_MARK)
        return data


class _Ended(NamedTuple):
    """A build whose command has succeeded, and whose folder is still there."""

    site: Site
    build: Build
    events: list[Event]
    started_ns: int
    #: A digest of each source file that it wrote, if some tier may need to know.
    generated: Mapping[str, bytes]


Step = Callable[[Site], Files]


def _without_folders(text: str, site: Site, source: Source) -> str:
    """A message's paths as the user knows them: within the result, or within the project."""
    for folder in (site.output, site.project, source.copy, site.scratch):
        for spelled in (os.path.relpath(folder), folder):
            text = re.sub(rf"(?<![\w./]){re.escape(f'{spelled}/')}", "", text)
    return text


class TierBuilder:
    def __init__(
        self,
        plan: Plan,
        source: Source,
        environ: Mapping[str, str],
        workspace: Path,
        *,
        strict: bool = False,
    ) -> None:
        self._plan, self._source, self._environ, self._workspace = plan, source, environ, workspace
        self._cores, self._processes = len(os.sched_getaffinity(0)), Processes()
        self._strict, self._said = strict, set[str]()
        self._targets, messages = buildable_tiers(plan, compiler_command())
        self._say_once(messages)
        self._check_losses(self._targets)
        self._here = this_host().features
        self._runs_all = all(target.features <= self._here for target in self._targets)
        self._futures: list[Future[_Ended | None]] = []
        self._by_size = grouped(files_below(source.copy), lambda path: path.lstat().st_size)

    def _say_once(self, messages: Sequence[str]) -> None:
        for message in messages:
            if message not in self._said:
                self._said.add(message)
                progress(message)

    def _check_losses(self, built: Sequence[Target]) -> None:
        if self._strict and (loss := lost_tiers(self._plan, built)):
            raise LostTierError(f"{loss}, which --strict forbids")

    def _site(self, target: Target, name: str, cores: int) -> Site:
        scratch, output = self._workspace / name, self._workspace / f"{name}-output"
        for earlier_attempt in (scratch, output):
            remove_tree(earlier_attempt)
        source = self._source.copied_to(scratch)
        environ = tier_environment(self._plan, target, source, self._environ, cores)
        return Site(target, source.copy / source.project, environ, scratch, output, self._processes)

    def in_spare_copy(self, step: Callable[[Site], T]) -> T:
        """Run a step that must leave no trace in the tiers' copies, at the baseline."""
        site = self._site(self._plan.baseline, "spare", self._cores)
        try:
            return step(site)
        finally:
            remove_tree(site.scratch)

    def _prebuilt(self, files: Files) -> frozenset[str]:
        return frozenset(
            name
            for name, binary in read_binaries(files).items()
            for given in self._by_size.get(binary.path.stat().st_size, ())
            if given.is_file() and filecmp.cmp(given, binary.path, shallow=False)
        )

    def _attempt(self, step: Step, site: Site) -> _Ended:
        started, log = time.monotonic(), Path(site.environ["ARCHFLAGS_LOG"])
        try:
            with recording(log) as events:
                started_ns = log.stat().st_ctime_ns
                files = step(site)
        except BuildError as error:
            error.old_compilers = {event.subject for event in events if event.action == "unable"}
            raise
        progress(f"{site.target.name}: built in {time.monotonic() - started:.0f} s")
        folders = site.scratch, site.launcher_folder
        held = any(event.action in ("compile", "replace", "keep", "drop") for event in events)
        build = Build(site.target, files, folders, held, self._prebuilt(files))
        written = {}
        if not self._runs_all:
            written = generators.generated_sources(site.scratch, self._source, build.without_paths)
        return _Ended(site, build, events, started_ns, written)

    def _checked(self, ended: _Ended) -> Build:
        """Refuse code that needs more than its tier has. The objects tell where it came from."""
        site, build, events, started_ns, _ = ended
        self._say_once([event.subject for event in events if event.action == "notice"])
        source = self._source.within(site.scratch)
        plan = with_fleet_in(source, self._plan)
        paths = (str(path) for path in build.files.values() if not path.is_symlink())
        compiled = list(filter(None, map(compiled_file, paths)))
        roots, home = [str(site.scratch)], site.launcher_folder
        checked = check_outputs(plan, compiled, roots, started_ns, events, site.target, home)
        try:
            checked.raise_problems(plan.fleet)
        except ArchflagsError as error:
            error.cause = _without_folders(f"{site.target.name}: {error.cause}", site, source)
            raise

        built = [
            one for name, one in read_binaries(build.files).items() if name not in build.prebuilt
        ]
        libraries = [one for one in built if not (one.is_program or one.is_extension)]
        kept = site.output.with_name(f"{site.scratch.name}-types")
        descriptions = keep_descriptions(libraries, site.scratch, kept)
        strip_added(build.files, built, events, site.scratch)
        # The baseline's programs may yet have to stand in for another tier's.
        if self._runs_all or site.target != self._plan.baseline:
            remove_tree(site.scratch)
        remarks = [
            _without_folders(line, site, source) for line in checked.summary(site.target.name)[1:]
        ]
        return build._replace(descriptions=descriptions, remarks=remarks)

    def _helped(
        self, step: Step, target: Target, number: int, cores: int, failure: BuildError
    ) -> _Ended | None:
        """Build again a tier that this machine cannot run, in case its build runs its own code."""
        name, is_illegal = f"tier-{number:02}", failure.illegal_instruction
        if qemu := generators.emulator_with(target.features - self._here):
            progress(f"{target.name}: building again, with its own programs under qemu")
            site = self._site(target, name, cores)
            supervisor = generators.emulating(site.scratch, qemu)
            try:
                return self._attempt(step, site._replace(supervisor=supervisor))
            except BuildError as error:
                if not error.illegal_instruction:
                    raise
                is_illegal = True
        earlier = [one for future in self._futures[:number] if (one := future.result())]
        if varying := generators.varying_sources([one.generated for one in earlier]):
            why = f"The baseline's cannot stand in, as {varying[0]} differs between tiers. "
        else:
            progress(f"{target.name}: building again, with the baseline's programs standing in")
            site, why = self._site(target, name, cores), ""
            supervisor = generators.standing_in(site.scratch, earlier[0].site.scratch)
            try:
                return self._attempt(step, site._replace(supervisor=supervisor))
            except BuildError as error:
                # Past its generators, the build may have met a fault in the tier's own code.
                if error.compiler_failed and not error.illegal_instruction:
                    raise
                is_illegal |= error.illegal_instruction
        if not is_illegal:
            raise failure
        remove_tree(self._workspace / name)
        progress(
            f"{target.name}: left out, because the build runs its own code and this machine "
            f"cannot. {why}Build on the fleet's newest CPU to have it."
        )
        return None

    def _build(self, step: Step, target: Target, number: int, cores: int) -> _Ended | None:
        progress(f"{target.name}: building")
        try:
            return self._attempt(step, self._site(target, f"tier-{number:02}", cores))
        except BuildError as error:
            if target == self._plan.baseline or self._processes.is_stopped:
                raise
            # The project may have chosen a compiler that does not know the tier's features.
            for compiler in error.old_compilers:
                alone = self._plan._replace(tiers=(Tier(target, ()),))
                (lower,), messages = buildable_tiers(alone, [compiler])
                if lower != target:
                    self._say_once(messages)
                    is_new = lower not in self._targets
                    return self._build(step, lower, number, cores) if is_new else None
            # Not every build system says what a step died of.
            may_be_illegal = error.illegal_instruction or not error.compiler_failed
            if may_be_illegal and not target.features <= self._here:
                return self._helped(step, target, number, cores, error)
            raise

    def build(self, step: Step, jobs: int | None, command: Sequence[str] = ()) -> list[Build]:
        """Run the step for each tier, the baseline first, until one fails. Best tier first."""
        jobs = min(jobs or self._cores, len(self._targets))
        share = -(-self._cores // jobs)
        start_cache_server(self._environ, command)
        builds = {}
        with ThreadPoolExecutor(jobs) as pool:
            try:
                for number, target in enumerate(reversed(self._targets)):
                    self._futures.append(pool.submit(self._build, step, target, number, share))
                for ended in filter(None, finished(self._futures)):
                    builds[ended.build.target] = self._checked(ended)
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
                self._processes.stop()
        self._check_losses(list(builds))
        return [builds[target] for target in best_first(builds)]
