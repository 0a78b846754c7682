"""The environment in which any build obeys the fleet.

One table of settings serves `exec`, the hooks and tier builds, which apply it in Python, and
`emit env` and the CMake module, which write it as sh.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from archflags.isa.levels import LEVELS, Target
from archflags.launcher.install import LAUNCHER, TRIPWIRE, TRIPWIRE_HEADER, install
from archflags.launcher.shims import VARIABLES, Shims
from archflags.plan.model import Plan

Variables = dict[str, str]

#: In a setting's value, this stands for the launcher's folder.
HOME = "{home}"

#: The variables from which CMake takes the launchers of a new build folder.
CMAKE_LAUNCHERS = [f"CMAKE_{name}_COMPILER_LAUNCHER" for name in ("C", "CXX", "Fortran", "CUDA")]

_CROSS = (
    r"(--target|--host|--cross-compile-prefix|--cross-prefix|CROSS_COMPILE)[= ]"
    r"(aarch64|arm|i[3-6]86|loongarch|mips|powerpc|ppc|riscv|s390|sparc|thumb|wasm)[\w.]*-"
)


class Setting(NamedTuple):
    name: str
    value: str
    #: What stands between our value and the old one, which follows it. None replaces the old one.
    separator: str | None = None
    #: If set, the old value comes first instead, and this stands in where there is none.
    default: str | None = None
    #: Patterns of old values that stay as they are.
    keeps: tuple[str, ...] = ()
    #: The variable that remembers a replaced value.
    saved_as: str | None = None

    def applied(self, home: str, environ: Mapping[str, str]) -> Variables:
        old, value = environ.get(self.name, ""), self.value.replace(HOME, home)
        if self.separator is not None:
            parts = [value, old]
            if self.default:
                parts = [old or self.default.replace(HOME, home), value]
            value = old if value in old else self.separator.join(filter(None, parts))
        elif any(fnmatchcase(old, pattern) for pattern in self.keeps):
            value = old
        saved = {self.saved_as: environ.get(self.saved_as, old)} if self.saved_as else {}
        return {self.name: value, **saved}


def shell_word(value: str) -> str:
    """A setting's value for a script that has the launcher's folder in $archflags_home."""
    return '"$archflags_home"'.join(part and shlex.quote(part) for part in value.split(HOME))


def go_level(target: Target) -> str:
    """The value of GOAMD64. Go knows the four levels and no single features."""
    return f"v{target.level.number}"


def launcher_settings(launcher: str = LAUNCHER) -> list[Setting]:
    """What leads a compile to the launcher, or else to the tripwire."""
    return [
        Setting("ARCHFLAGS_LAUNCHERS", f"{HOME}/{launcher}", "\n"),
        *(Setting(name, f"{HOME}/{launcher}", ";") for name in CMAKE_LAUNCHERS),
        # GCC looks for cc1 in COMPILER_PATH, and Clang edits its own command line as the last
        # variable says. So a -march=native is caught however the compiler was called.
        Setting("COMPILER_PATH", f"{HOME}/{TRIPWIRE}", ":"),
        Setting("CPATH", f"{HOME}/{TRIPWIRE}", ":"),
        Setting("CCC_OVERRIDE_OPTIONS", f"# s/^-march=native$/-include{TRIPWIRE_HEADER}/", " "),
    ]


def tool_settings(target: Target, rules_id: str, *, is_tier: bool = False) -> list[Setting]:
    """What keeps other tools to the target, and from reusing what was built for another."""
    lower = [go_level(Target(level)) for level in LEVELS if level < target.level and not is_tier]
    return [
        Setting("GOAMD64", go_level(target), keeps=tuple(lower)),
        Setting("CGO_CPPFLAGS", f"-DARCHFLAGS_FLEET_{rules_id}", " "),
        Setting("PIP_CACHE_DIR", f"archflags-{rules_id}", "/", default=f"{HOME}/../pip"),
        Setting("UV_CACHE_DIR", f"archflags-{rules_id}", "/", default=f"{HOME}/../uv"),
        Setting("DIST_EXTRA_CONFIG", f"{HOME}/setup.cfg", keeps=("?*",)),
        Setting("SCONSFLAGS", f"--site-dir={HOME}/scons", " "),
        Setting("CONFIG_SITE", f"{HOME}/config.site", saved_as="ARCHFLAGS_CONFIG_SITE"),
    ]


def _compilers(shims: Shims, environ: Mapping[str, str], *, defaults: bool) -> Variables:
    """Build systems record these, so that a later build of their folder runs the shims too."""
    given = {name: shims.for_command(environ[name]) for name in VARIABLES if environ.get(name)}
    unset = [name for name in VARIABLES if defaults and name not in given]
    chosen = {name: shim for name in unset if (shim := shims.default(name))}
    listed = [environ.get("ARCHFLAGS_DEFAULTS", ""), *map("=".join, chosen.items())]
    return {"PATH": shims.path, **given, **chosen, "ARCHFLAGS_DEFAULTS": " ".join(listed).strip()}


def tier_being_built(environ: Mapping[str, str] = os.environ) -> Target | None:
    """Within a tier's build, the command that builds the tiers holds and checks all of it."""
    name = environ.get("ARCHFLAGS_TIER_TARGET")
    return Target.parse(name) if name else None


def build_environment(
    plan: Plan,
    tier: Target | None = None,
    environ: Mapping[str, str] = os.environ,
    command: Sequence[str] = (),
) -> Variables:
    """The variables to set, on top of `environ`, for a build at the baseline or at a tier."""
    if tier is None and tier_being_built(environ):
        return {}
    installed = install(plan, tier)
    launcher = installed.launcher
    variables = {}
    if tier:
        variables = {"ARCHFLAGS_TIER_LAUNCHER": str(launcher), "ARCHFLAGS_TIER_TARGET": tier.name}
    tools = tool_settings(tier or plan.baseline, installed.id, is_tier=tier is not None)
    for setting in (*launcher_settings(launcher.name), *tools):
        variables |= setting.applied(str(launcher.parent), environ)
    if tier is None:
        frozen = Setting("ARCHFLAGS_LAUNCHERS", str(installed.frozen), "\n")
        variables |= frozen.applied("", variables)
    # A default $CC would hide the compiler of a cross build.
    words = [*command, f"CROSS_COMPILE={environ.get('CROSS_COMPILE', '')}"]
    is_cross = re.search(_CROSS, " ".join(words))
    return variables | _compilers(Shims(installed, environ), environ, defaults=not is_cross)
