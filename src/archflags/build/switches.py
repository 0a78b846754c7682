"""Rust's and Go's own switches."""

from __future__ import annotations

from collections.abc import Mapping

from archflags.emit.cargo import rust_flags
from archflags.emit.go import go_level
from archflags.isa.levels import Target
from archflags.plan.model import Plan


def language_switches(
    plan: Plan, tier: Target | None, environ: Mapping[str, str]
) -> dict[str, str]:
    target = tier or plan.baseline
    flags = [*environ.get("RUSTFLAGS", "").split(), *rust_flags(target)]
    return {"GOAMD64": go_level(target), "RUSTFLAGS": " ".join(flags)}
