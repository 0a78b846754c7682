"""The capture of the machine that archflags runs on."""

from __future__ import annotations

import sys
from pathlib import Path

from archflags.errors import ArchflagsError
from archflags.fleet.capture import parse_capture, read_capture
from archflags.fleet.model import Fleet, Host
from archflags.fleet.probe import FIRST_LABEL, LAST_LINE, VERSION


def this_host() -> Host:
    """This machine's CPU."""
    if sys.platform == "linux":
        return read_capture(Path("/proc/cpuinfo"))
    return parse_capture(capture_by_cpuinfo().encode(), "this machine")


def on_this_machine(fleet: Fleet) -> Fleet:
    """A fleet of this machine alone, with the settings of `fleet` that hold for any hosts."""
    host = this_host()._replace(name="this-machine")
    return fleet._replace(
        hosts=(host,),
        require=fleet.require & host.features,
        tiers=None,
        tuning=None,
        set_aside=(),
        captures=(),
        capture_patterns=(),
    )


def capture_by_cpuinfo() -> str:
    """The capture of a system that is not Linux. It holds the CPU alone."""
    import cpuinfo

    info = cpuinfo.get_cpu_info()
    # py-cpuinfo misreads a bit in the registry of Windows as 3DNow!.
    flags = set(info.get("flags", ())) - {"3dnow"}
    if "osxsave" not in flags:
        # It reports what the CPU has, and AVX also needs the system's support.
        flags.discard("xsave")
    if not flags and info.get("arch") == "X86_64":
        raise ArchflagsError("py-cpuinfo found no CPU flags", "Name the CPU with `cpu:` instead.")
    lines = {
        FIRST_LABEL: VERSION,
        "architecture": info.get("arch_string_raw"),
        "vendor_id": info.get("vendor_id_raw"),
        "cpu family": info.get("family"),
        "model": info.get("model"),
        "model name": info.get("brand_raw"),
        "flags": " ".join(sorted(flags)),
    }
    known = [f"{label}: {value}" for label, value in lines.items() if value is not None]
    return "\n".join([*known, LAST_LINE, ""])
