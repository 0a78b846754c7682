"""The environment of one tier's build: its compilers, and nothing shared with another build."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from archflags.cache import digest
from archflags.enforce.execute import held_command
from archflags.isa.levels import Target
from archflags.launcher.environment import build_environment
from archflags.plan.model import Plan
from archflags.tiers.git import without_git_variables
from archflags.tiers.source import Source
from archflags.toolchain.programs import run

# For the same bytes from every run. The date is 1980, the earliest that a zip file can hold.
_SAME_BYTES = {"SOURCE_DATE_EPOCH": "315532800", "PYTHONHASHSEED": "0"}
_PARALLELISM = ("CMAKE_BUILD_PARALLEL_LEVEL", "CARGO_BUILD_JOBS", "MAX_JOBS", "NPY_NUM_BUILD_JOBS")
# Each would send all tiers to one folder, or cap a module that the build imports.
_DROPPED = ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "SKBUILD_BUILD_DIR", "ARCHFLAGS_TIER")


def with_fleet_in(source: Source, plan: Plan) -> Plan:
    """build.keep and build.drop are relative to the fleet file, so it moves with the sources."""
    folder = plan.fleet.path.parent.resolve()
    inside = folder.is_relative_to(source.original)
    moved = source.copy / (folder.relative_to(source.original) if inside else source.project)
    return plan._replace(fleet=plan.fleet._replace(path=moved / plan.fleet.path.name))


def _path_maps(source: Source) -> str:
    """Keep the workspace out of `__FILE__` and debug data. Compilers take the last that matches."""
    folder = source.copy.parent
    return f"{folder.parent}=..\n{folder}=..\n{source.copy}=."


def tier_environment(
    plan: Plan, tier: Target, source: Source, environ: Mapping[str, str], cores: int
) -> dict[str, str]:
    folder, project = source.copy.parent, source.copy / source.project
    (folder / "tmp").mkdir()
    given = without_git_variables(environ)
    variables = {
        **_SAME_BYTES,
        # From 1.25, Go fuses multiplies and adds at v3, and the tiers' answers would differ.
        "GOCOMPILEDEBUG": "fmahash=qn",
        **dict.fromkeys(_PARALLELISM, str(cores)),
        **{name: value for name, value in given.items() if name not in _DROPPED},
        "PWD": str(project),
        "TMPDIR": str(folder / "tmp"),
        "ARCHFLAGS_LOG": str(folder / "compiles"),
        "ARCHFLAGS_PATH_MAP": _path_maps(source),
        "GOFLAGS": f"-trimpath {environ.get('GOFLAGS', '')}".strip(),
    }
    variables |= build_environment(with_fleet_in(source, plan), tier, variables)
    return variables | _cache_keys(variables)


def _copied_folders(source: Source) -> dict[str, Path]:
    """Where the user's folders lie in the copy. $PWD may reach them through a symbolic link."""
    working = Path(os.environ.get("PWD") or "/")
    spellings = [source.original, *filter(Path.is_absolute, (working, *working.parents))]
    real = {path: Path(os.path.realpath(path)) for path in spellings}
    return {
        str(path): source.copy / target.relative_to(source.original)
        for path, target in real.items()
        if target.is_relative_to(source.original)
    }


def _within_copy(command: Sequence[str], source: Source) -> list[str]:
    """The user's shell may have expanded $PWD. As a prefix to install to, it is only a name."""
    if source.original == Path("/"):
        return list(command)
    copies = _copied_folders(source)
    folders = "|".join(map(re.escape, sorted(copies, key=len, reverse=True)))
    path = re.compile(rf"((?i:prefix=['\"]?)|-[A-Z]|(?<![\w./]))({folders})(?![\w.-])")

    def moved(found: re.Match[str]) -> str:
        return found[0] if "=" in found[1] else f"{found[1]}{copies[found[2]]}"

    return [path.sub(moved, word) for word in command]


def tier_command(plan: Plan, tier: Target, source: Source, command: Sequence[str]) -> list[str]:
    """The user's command, with its paths leading into the copy and its compilers to the shims."""
    words = _within_copy(command, source)
    return held_command(with_fleet_in(source, plan), words, tier)


def install_variables(staging: Path, environ: Mapping[str, str]) -> dict[str, str]:
    """A Makefile's own `DESTDIR =` beats the environment, but not a word of MAKEFLAGS."""
    folder = str(staging)
    word = re.sub(r"[\s\\]", r"\\\g<0>", folder).replace("$", "$$$$")
    flags = environ.get("MAKEFLAGS", "").strip()
    return {
        "DESTDIR": folder,
        "MAKEFLAGS": f"{flags}{'' if '-- ' in flags else ' --'} DESTDIR={word}",
    }


def _cache_keys(variables: Mapping[str, str]) -> dict[str, str]:
    """A cache that runs before a shim does not see the tier's flags, so the launcher counts too."""
    launcher = variables["ARCHFLAGS_TIER_LAUNCHER"]
    keys = {
        "CCACHE_EXTRAFILES": launcher,
        "SCCACHE_C_CUSTOM_CACHE_BUSTER": digest(Path(launcher).read_bytes()),
    }
    return {name: ":".join(filter(None, [variables.get(name), key])) for name, key in keys.items()}


def start_cache_server(environ: Mapping[str, str], command: Sequence[str]) -> None:
    """sccache's server outlives the build that starts it, and must not keep a tier's $TMPDIR."""
    named = (value for name, value in environ.items() if name != "PATH")
    sccache = shutil.which("sccache", path=environ.get("PATH"))
    if sccache and any("sccache" in text for text in (*named, *command)):
        run([sccache, "--start-server"], env=environ)
