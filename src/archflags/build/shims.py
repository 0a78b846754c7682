"""The environment in which any build obeys the fleet."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from archflags.build.cache import cache_folder
from archflags.build.compilers import VARIABLES, Shims
from archflags.build.install import Installed, install
from archflags.build.rust import rust_switches
from archflags.emit import tripwire
from archflags.emit.cmake import LAUNCHER_VARIABLES
from archflags.emit.go import go_level
from archflags.isa.levels import Target
from archflags.plan.model import Plan

Variables = dict[str, str]

_CROSS_VARIABLES = ("CARGO_BUILD_TARGET", "CROSS_COMPILE")
_CROSS = (
    r"(--target|--host|--cross-compile-prefix|--cross-prefix|CARGO_BUILD_TARGET|CROSS_COMPILE)[= ]"
    r"(aarch64|arm|i[3-6]86|loongarch|mips|powerpc|ppc|riscv|s390|sparc|thumb|wasm)[\w.]*-"
)


def _leading(item: object, value: str | None, separator: str) -> str:
    others = [other for other in (value or "").split(separator) if other and other != str(item)]
    return separator.join([str(item), *others])


def _compilers(shims: Shims, environ: Mapping[str, str], *, defaults: bool) -> Variables:
    """Build systems record these, so that a later build of their folder runs the shims too."""
    given = {name: shims.for_command(environ[name]) for name in VARIABLES if environ.get(name)}
    unset = [name for name in VARIABLES if defaults and name not in given]
    chosen = {name: shim for name in unset if (shim := shims.default(name))}
    listed = [environ.get("ARCHFLAGS_DEFAULTS", ""), *map("=".join, chosen.items())]
    return {"PATH": shims.path, **given, **chosen, "ARCHFLAGS_DEFAULTS": " ".join(listed).strip()}


def _tripwire(installed: Installed, environ: Mapping[str, str]) -> Variables:
    folder, edits = installed.tripwire(), environ.get("CCC_OVERRIDE_OPTIONS", "")
    if tripwire.CLANG_EDIT not in edits:
        edits = f"{tripwire.CLANG_EDIT} {edits}".strip()
    paths = {name: _leading(folder, environ.get(name), ":") for name in tripwire.SEARCH_PATHS}
    return {**paths, "CCC_OVERRIDE_OPTIONS": edits}


def cache_below(folder: str, installed: Installed) -> str:
    """The part of a wheel cache that only builds under these rules use."""
    own = f"archflags-{installed.id}"
    return folder if os.path.basename(folder) == own else os.path.join(folder, own)


def _caches(installed: Installed, environ: Mapping[str, str]) -> Variables:
    """Keep out what was built for another baseline."""
    variables = {
        name: cache_below(environ.get(name) or str(cache_folder() / tool), installed)
        for name, tool in (("PIP_CACHE_DIR", "pip"), ("UV_CACHE_DIR", "uv"))
    }
    marker = f"-DARCHFLAGS_FLEET_{installed.id}"
    variables["CGO_CPPFLAGS"] = _leading(marker, environ.get("CGO_CPPFLAGS"), " ")
    variables["DIST_EXTRA_CONFIG"] = environ.get("DIST_EXTRA_CONFIG") or str(
        installed.copy_of("setup.cfg")
    )
    return variables


def _autoconf(installed: Installed, environ: Mapping[str, str]) -> Variables:
    theirs = environ.get("ARCHFLAGS_CONFIG_SITE", environ.get("CONFIG_SITE", ""))
    return {"CONFIG_SITE": str(installed.copy_of("config.site")), "ARCHFLAGS_CONFIG_SITE": theirs}


def _is_cross_build(command: Sequence[str], environ: Mapping[str, str]) -> bool:
    """Whether a default $CC or an x86 CPU in RUSTFLAGS would get in the way."""
    settings = [f"{name}={environ.get(name, '')}" for name in _CROSS_VARIABLES]
    return re.search(_CROSS, " ".join([*command, *settings])) is not None


def build_environment(
    plan: Plan,
    tier: Target | None = None,
    environ: Mapping[str, str] = os.environ,
    command: Sequence[str] = (),
    folder: Path | None = None,
) -> Variables:
    """The variables to set, on top of `environ`, for a build at the baseline or at a tier.

    `command` is the build, where that is known, and `folder` is where it runs.
    """
    if tier is None and environ.get("ARCHFLAGS_TIER_LAUNCHER"):
        return {}
    installed = install(plan, tier)
    launcher = installed.launcher
    others = "" if tier else environ.get("ARCHFLAGS_LAUNCHERS")
    crossing, go = _is_cross_build(command, environ), go_level(tier or plan.baseline)
    return {
        **({"ARCHFLAGS_TIER_LAUNCHER": str(launcher)} if tier else {}),
        "ARCHFLAGS_LAUNCHERS": _leading(launcher, others, "\n"),
        **{name: _leading(launcher, environ.get(name), ";") for name in LAUNCHER_VARIABLES},
        **_compilers(Shims(installed, environ), environ, defaults=not crossing),
        **_tripwire(installed, environ),
        **_caches(installed, environ),
        **_autoconf(installed, environ),
        **({} if crossing else rust_switches(plan, tier, environ, folder)),
        # A lower level that is already set, by the user or an outer `exec`, stands.
        "GOAMD64": go if tier else min(go, environ.get("GOAMD64") or go),
    }
