import importlib
import platform
import sys
from pathlib import Path

from archflags.fleet.capture import read_capture

AREAS = (
    *("resolve", "names", "builds", "interfaces", "hooks", "dispatch", "build_trees"),
    *("wheel", "tune", "audit", "images", "verify"),
)

areas = sys.argv[1:] or AREAS
if unknown := set(areas) - set(AREAS):
    sys.exit(f"unknown area {', '.join(unknown)}: choose from {', '.join(AREAS)}")
del sys.argv[1:]

machine = read_capture(Path("/proc/cpuinfo"))
print(f"{machine.described} ({machine.level}), Python {platform.python_version()}")
for area in areas:
    print(f"\n## {area}", flush=True)
    importlib.import_module(f"benchmarks.{area}").main()
