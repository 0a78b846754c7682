"""Go's switch for a target, and a file for sh to source that sets it."""

from __future__ import annotations

from archflags.emit.heading import heading
from archflags.emit.render import render
from archflags.emit.verdicts import verdicts
from archflags.isa.levels import V1, Target
from archflags.plan.model import Plan


def go_level(target: Target) -> str:
    """The value of GOAMD64. Go knows the four levels and no single features."""
    return "v1" if target.level == V1 else target.level.removeprefix(f"{V1}-")


def _refused(plan: Plan) -> str:
    """A regular expression for the compiler flags that some host cannot run."""
    flags = ["-march=native", *(flag for flag, lacks in verdicts(plan.common).items() if lacks)]
    cpus = [flag.removeprefix("-march=") for flag in flags if flag.startswith("-march=")]
    switches = [flag.removeprefix("-m") for flag in flags if not flag.startswith("-march=")]
    return f"^-m(arch=({'|'.join(cpus)})|{'|'.join(switches)})$"


def generate(plan: Plan) -> str:
    return render(
        "toolchains/go.sh.j2",
        **heading(plan),
        go_level=go_level(plan.baseline),
        refused=_refused(plan),
    )
