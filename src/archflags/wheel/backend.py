"""Calling the project's own PEP 517 backend."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import sysconfig
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import build
from build.env import DefaultIsolatedEnv
from packaging.requirements import InvalidRequirement
from pyproject_hooks import BuildBackendWarning

from archflags.errors import ArchflagsError
from archflags.reporting import logger
from archflags.text import shortened_list
from archflags.tiers.builder import Site
from archflags.tiers.commands import BuildError, output_in
from archflags.tiers.git import without_git_variables


class Options(NamedTuple):
    isolation: bool = True
    #: PEP 517's `config_settings`, each as KEY=VALUE.
    settings: Sequence[str] = ()
    #: How many tiers build at once; None for one a core.
    jobs: int | None = None
    #: The folder to copy, where the build reads files above the project.
    root: Path | None = None
    #: Patterns of members that may differ between tiers.
    from_baseline: Sequence[str] = ()

    @property
    def config_settings(self) -> Mapping[str, str | list[str]]:
        """As pip passes them: a key that is given more than once has a list."""
        values: dict[str, list[str]] = {}
        for setting in self.settings:
            key, _, value = setting.partition("=")
            values.setdefault(key, []).append(value)
        return {key: given if len(given) > 1 else given[0] for key, given in values.items()}


_TAKES_BUILD_DIR = re.compile(r"scikit.build.core|meson.python", re.IGNORECASE)
_BUILD_DIR = re.compile(r"(skbuild\.)?build-?dir")


class Backend:
    """One Python environment, which serves the builds of all tiers."""

    def __init__(self, options: Options, isolated: DefaultIsolatedEnv | None) -> None:
        self._options, self._isolated = options, isolated
        self.environ = without_git_variables()
        if isolated:
            self.environ |= isolated.make_extra_environ()
        else:
            # The environment need not be active, and its cmake and ninja must be found.
            self.environ["PATH"] = os.pathsep.join(
                [sysconfig.get_path("scripts"), *os.get_exec_path()]
            )

    @contextmanager
    def _builder(self, site: Site, what: str) -> Iterator[build.ProjectBuilder]:
        project, log = site.project, site.scratch / "log"

        def runner(
            cmd: Sequence[str],
            cwd: str | None = None,
            extra_environ: Mapping[str, str] | None = None,
        ) -> None:
            site.processes.run(cmd, cwd, {**site.environ, **(extra_environ or {})}, log)

        python = self._isolated.python_executable if self._isolated else sys.executable
        try:
            yield build.ProjectBuilder(project, python, runner)
        except build.BuildBackendException as error:
            exited = isinstance(error.exception, subprocess.CalledProcessError)
            raise BuildError(what, output_in(log) + ("" if exited else str(error))) from None
        except InvalidRequirement as error:
            raise ArchflagsError(f"a build requirement is malformed: {error}") from None
        except build.BuildException as error:
            raise ArchflagsError(str(error).replace(f"{project}/", "")) from None

    def _provide(self, requirements: Collection[str]) -> None:
        if self._isolated is None:
            unmet = [chain[0] for each in requirements for chain in build.check_dependency(each)]
            if unmet:
                raise ArchflagsError(
                    f"the build needs {shortened_list(sorted(set(unmet)))}",
                    "Install what it needs, or leave out --no-isolation.",
                )
            return
        logger().info("installing %s", " ".join(sorted(requirements)))
        try:
            self._isolated.install(requirements)
        except subprocess.CalledProcessError as error:
            what = f"installing {shortened_list(sorted(requirements))}"
            raise BuildError(what, (error.stdout + error.stderr).decode(errors="replace")) from None

    def prepare(self, site: Site) -> None:
        """Install, or check for, what the project needs in order to build."""
        with self._builder(site, "asking the backend what it needs") as builder:
            self._provide(builder.build_system_requires)
            self._provide(builder.get_requires_for_build("wheel", self._options.config_settings))

    def build_wheel(self, site: Site) -> Path:
        with self._builder(site, f"the {site.target.name} build") as builder:
            settings = dict(self._options.config_settings)
            # Its default is a random name, which gets into the binaries. The user's own choice
            # could be one folder for all tiers.
            if any(map(_TAKES_BUILD_DIR.match, builder.build_system_requires)):
                settings = {k: v for k, v in settings.items() if not _BUILD_DIR.fullmatch(k)}
                settings["build-dir"] = str(site.scratch / "build")
            return Path(builder.build("wheel", site.scratch / "dist", settings))


@contextmanager
def open_backend(options: Options, workspace: Path) -> Iterator[Backend]:
    # The backend's warnings belong with the rest of its output, which shows only on failure.
    warnings.simplefilter("ignore", BuildBackendWarning)
    if not options.isolation:
        yield Backend(options, None)
        return
    try:
        with DefaultIsolatedEnv(path=str(workspace / "env")) as isolated:
            yield Backend(options, isolated)
    except build.FailedProcessError as error:
        raise ArchflagsError(str(error), "Or build with --no-isolation.") from None
