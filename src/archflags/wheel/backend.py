"""Calling the project's own PEP 517 backend."""

from __future__ import annotations

import re
import subprocess
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import build
from packaging.requirements import InvalidRequirement
from pyproject_hooks import BuildBackendWarning

from archflags.errors import ArchflagsError
from archflags.tiers.builder import Site
from archflags.tiers.failures import failed_build
from archflags.wheel.environment import Environment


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
    #: The interpreter to build for; None for the one that runs archflags.
    python: str | None = None
    strict: bool = False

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
    def __init__(self, options: Options, environment: Environment) -> None:
        self._options, self._environment = options, environment
        # The backend's warnings belong with the rest of its output, which shows only on failure.
        warnings.simplefilter("ignore", BuildBackendWarning)

    @contextmanager
    def _builder(self, site: Site, what: str) -> Iterator[build.ProjectBuilder]:
        def runner(
            cmd: Sequence[str],
            cwd: str | None = None,
            extra_environ: Mapping[str, str] | None = None,
        ) -> None:
            site.run(cmd, extra_environ)

        try:
            yield build.ProjectBuilder(site.project, self._environment.python, runner)
        except build.BuildBackendException as error:
            has_exited = isinstance(error.exception, subprocess.CalledProcessError)
            raise failed_build(what, site.log, error.exception if has_exited else error) from None
        except InvalidRequirement as error:
            raise ArchflagsError(f"a build requirement is malformed: {error}") from None
        except build.BuildException as error:
            raise ArchflagsError(str(error).replace(f"{site.project}/", "")) from None

    def prepare(self, site: Site) -> None:
        """Install, or check for, what the project needs in order to build."""
        with self._builder(site, "asking the backend what it needs") as builder:
            self._environment.provide(builder.build_system_requires)
            self._environment.provide(
                builder.get_requires_for_build("wheel", self._options.config_settings)
            )

    def build_wheel(self, site: Site) -> Path:
        with self._builder(site, f"the {site.target.name} build") as builder:
            settings = dict(self._options.config_settings)
            # The default build folder has a random name, which gets into the binaries. The user's
            # own choice could be one folder for all tiers.
            if any(map(_TAKES_BUILD_DIR.match, builder.build_system_requires)):
                settings = {k: v for k, v in settings.items() if not _BUILD_DIR.fullmatch(k)}
                settings["build-dir"] = str(site.scratch / "build")
            return Path(builder.build("wheel", site.scratch / "dist", settings))
