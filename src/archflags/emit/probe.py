"""The POSIX sh script that captures a host."""

from __future__ import annotations

from archflags.emit.render import render
from archflags.fleet.probe_format import FIRST_LABEL, LAST_LINE, VERSION


def probe_script() -> str:
    return render("probe.sh", first_label=FIRST_LABEL, version=VERSION, last_line=LAST_LINE)
