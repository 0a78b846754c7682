"""Go's switch for a target."""

from __future__ import annotations

from archflags.isa.levels import V1, Target


def go_level(target: Target) -> str:
    """The value of GOAMD64. Go knows the four levels and no single features."""
    return "v1" if target.level == V1 else target.level.removeprefix(f"{V1}-")
