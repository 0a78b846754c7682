"""The environment of one tier's build: its compilers, and nothing shared with another build."""

from __future__ import annotations

from collections.abc import Mapping

from archflags.isa.levels import Target
from archflags.launcher.environment import build_environment
from archflags.plan.model import Plan
from archflags.tiers.source import Source

# 1980, the earliest time that a zip file can hold.
_SAME_BYTES = {"SOURCE_DATE_EPOCH": "315532800", "PYTHONHASHSEED": "0"}
_PARALLELISM = ("CMAKE_BUILD_PARALLEL_LEVEL", "CARGO_BUILD_JOBS", "MAX_JOBS", "NPY_NUM_BUILD_JOBS")
# Each would send all tiers to one folder, or cap a module that the build imports.
_DROPPED = ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "SKBUILD_BUILD_DIR", "ARCHFLAGS_TIER")


def _with_fleet_in(source: Source, plan: Plan) -> Plan:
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
    variables = {
        **_SAME_BYTES,
        # From 1.25, Go fuses multiplies and adds at v3, and the tiers' answers would differ.
        "GOCOMPILEDEBUG": "fmahash=qn",
        **dict.fromkeys(_PARALLELISM, str(cores)),
        **{name: value for name, value in environ.items() if name not in _DROPPED},
        "PWD": str(project),
        "TMPDIR": str(folder / "tmp"),
        "ARCHFLAGS_LOG": str(folder / "compiles"),
        "ARCHFLAGS_PATH_MAP": _path_maps(source),
        "CCACHE_DISABLE": "1",
        "SCCACHE_RECACHE": "1",
        "GOFLAGS": f"-trimpath {environ.get('GOFLAGS', '')}".strip(),
    }
    return variables | build_environment(_with_fleet_in(source, plan), tier, variables)
