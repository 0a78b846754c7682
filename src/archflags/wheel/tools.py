"""Running the programs that fusing needs."""

from __future__ import annotations

import subprocess
from collections.abc import Sequence
from pathlib import Path

from archflags.errors import ArchflagsError


def run_tool(command: Sequence[str | Path], purpose: str, folder: Path | None = None) -> None:
    done = subprocess.run(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        raise ArchflagsError(f"cannot {purpose}:\n{(done.stdout + done.stderr).strip()}")
