"""RUSTFLAGS for a build. It overrides Cargo's configuration, so it takes over those flags."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from archflags.emit.cargo import rust_flags
from archflags.errors import ArchflagsError
from archflags.files import MIB, read_bytes
from archflags.isa.features import find_feature
from archflags.isa.levels import Target
from archflags.plan.model import Plan
from archflags.text import some

_TRIPLE = "x86_64-unknown-linux-gnu"
_TRUE_HERE = {
    "unix",
    'target_arch="x86_64"',
    'target_endian="little"',
    'target_env="gnu"',
    'target_family="unix"',
    'target_os="linux"',
    'target_pointer_width="64"',
    'target_vendor="unknown"',
}


def _applies(key: str) -> bool:
    """Whether `[target.KEY]` is for x86-64 Linux. KEY is a triple or a cfg() expression."""

    def reduce(call: re.Match[str]) -> str:
        values = [word == "1" or word in _TRUE_HERE for word in call[2].split(",") if word]
        result = {"any": any(values), "not": not all(values)}.get(call[1], all(values))
        return str(int(result))

    text, reduced = "".join(key.split()), 1
    while reduced:
        text, reduced = re.subn(r"(\w+)\(([^()]*)\)", reduce, text)
    return text in ("1", _TRIPLE)


def _configurations(environ: Mapping[str, str], start: Path) -> Iterator[dict[str, Any]]:
    """Cargo's files, the nearest last."""
    home = Path(environ.get("CARGO_HOME") or os.path.expanduser("~/.cargo"))
    folders = [home, *(folder / ".cargo" for folder in reversed((start / "_").parents))]
    for folder in dict.fromkeys(folders):
        for path in list(filter(os.path.isfile, (folder / "config", folder / "config.toml")))[:1]:
            data = read_bytes(path, MIB)
            if b"rustflags" not in data:
                continue
            if sys.version_info >= (3, 11):
                import tomllib
            else:
                import tomli as tomllib
            try:
                yield tomllib.loads(data.decode())
            except ValueError as error:
                raise ArchflagsError(f"it is not TOML: {error}", "Correct it.", path) from None


def _words(table: Any) -> list[str]:
    flags = table.get("rustflags", []) if isinstance(table, dict) else []
    return [str(word) for word in flags] if isinstance(flags, list) else str(flags).split()


def _own_flags(environ: Mapping[str, str], folder: Path) -> list[str]:
    """The flags that Cargo would use: it takes the first of four sources that has any."""
    if "CARGO_ENCODED_RUSTFLAGS" in environ:
        return list(filter(None, environ["CARGO_ENCODED_RUSTFLAGS"].split("\x1f")))
    if "RUSTFLAGS" in environ:
        return environ["RUSTFLAGS"].split()
    for_target, for_build = [], []
    for configuration in _configurations(environ, folder):
        for_build += _words(configuration.get("build"))
        for key, table in configuration.get("target", {}).items():
            for_target += _words(table) if _applies(key) else []
    for_target += environ.get("CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUSTFLAGS", "").split()
    return for_target or for_build + environ.get("CARGO_BUILD_RUSTFLAGS", "").split()


def _check_features(flags: str, plan: Plan, target: Target) -> None:
    for listed in re.findall(r"target[-_]feature=([^\x1f]*)", flags):
        for name in re.findall(r"\+([^,]+)", listed):
            feature = find_feature(name) or (name if name.startswith(("avx", "amx")) else None)
            if feature and feature not in target.features | plan.common:
                hosts = some(host.name for host in plan.fleet.lacking(frozenset({feature})))
                raise ArchflagsError(
                    f"Rust's -Ctarget-feature=+{name} needs {feature}, which is missing on {hosts}",
                    "Take it out of RUSTFLAGS or .cargo/config.toml.",
                )


def rust_switches(
    plan: Plan, tier: Target | None, environ: Mapping[str, str], folder: Path | None = None
) -> dict[str, str]:
    target, own = tier or plan.baseline, _own_flags(environ, folder or Path.cwd())
    outer = environ.get("ARCHFLAGS_RUST", "").split()
    ours = rust_flags(target)
    # Under an outer `exec`, the lower baseline wins. The levels' names sort as the levels do.
    if outer and not tier:
        ours = (
            [flag for flag in ours if flag in outer]
            if ours[0] == outer[0]
            else [min(ours[0], outer[0])]
        )
    encoded = "".join(f"\x1f{flag}" for flag in own if flag not in outer)
    encoded = re.sub(r"\x1f(-C|--codegen)[=\x1f]?target[-_]cpu=[^\x1f]*", "", encoded)
    _check_features(encoded, plan, target)
    flags = [*encoded.split("\x1f")[1:], *ours]
    if "CARGO_ENCODED_RUSTFLAGS" in environ or " " in encoded:
        return {"CARGO_ENCODED_RUSTFLAGS": "\x1f".join(flags), "ARCHFLAGS_RUST": " ".join(ours)}
    return {"RUSTFLAGS": " ".join(flags), "ARCHFLAGS_RUST": " ".join(ours)}
