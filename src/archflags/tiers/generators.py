"""Helping a build that runs its own programs, on a machine that lacks the tier's features."""

from __future__ import annotations

import hashlib
import os
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from archflags.isa.features import FEATURES, Features
from archflags.templating import TEMPLATES
from archflags.tiers.folders import files_below
from archflags.tiers.source import Source
from archflags.toolchain.identify import compiler_command
from archflags.toolchain.programs import PAST_THE_SHIMS, run
from archflags.toolchain.suffixes import is_code

# The project's folder, which is the working one, must not be searched for modules.
_START = (
    "import sys; sys.path[0] = sys.argv.pop(1); "
    "from archflags.tiers.supervisor import main; main(*sys.argv[1:])"
)


def _supervisor(*arguments: str | Path) -> list[str]:
    return [sys.executable, "-c", _START, *map(str, (Path(__file__).parents[2], *arguments))]


def emulator_with(features: Features) -> str | None:
    """The path of a qemu that has these features."""
    qemu = shutil.which("qemu-x86_64") or shutil.which("qemu-x86_64-static")
    names = [FEATURES[name].qemu for name in sorted(features)]
    if qemu is None or not all(names):
        return None
    model = ",".join(["max", *(f"+{name}" for name in names), "enforce"])
    return None if run([qemu, "-cpu", model, "/bin/sh", "-c", ":"]).returncode else qemu


def emulating(scratch: Path, qemu: str) -> list[str]:
    """What to put before a command, so that the programs below `scratch` run under qemu."""
    return _supervisor("emulate", scratch, qemu)


def standing_in(scratch: Path, baseline: Path) -> list[str]:
    """What to put before a command, so that the programs and libraries below `baseline` serve."""
    module = scratch / "stand-in.so"
    source = TEMPLATES / "selector/stand_in.c"
    flags = ["-march=x86-64", "-shared", "-fPIC", "-o", str(module)]
    environ = {**os.environ, **PAST_THE_SHIMS, "TMPDIR": str(scratch)}
    run([*compiler_command(), source, *flags], purpose="compile stand_in.c", env=environ)
    return _supervisor("stand-in", scratch, baseline)


def generated_sources(
    scratch: Path, source: Source, without_paths: Callable[[bytes], bytes]
) -> dict[str, bytes]:
    """A digest of each source file that a build has added to its copy."""
    names = (path.relative_to(scratch) for path in files_below(scratch))
    return {
        str(name): hashlib.sha256(without_paths((scratch / name).read_bytes())).digest()
        for name in names
        if is_code(name.name) and not (source.copy.parent / name).exists()
    }


def varying_sources(generated: Sequence[Mapping[str, bytes]]) -> list[str]:
    """Generated files that depend on the tier. The baseline's generator would get them wrong."""
    first, *others = generated
    return sorted(
        {
            name
            for other in others
            for name, digest in first.items()
            if other.get(name, digest) != digest
        }
    )
