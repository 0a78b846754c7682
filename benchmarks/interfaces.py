"""One project, small and tenfold, held in each way: a clean build, and one with nothing to do."""

import shutil
import subprocess

from benchmarks.builds import FLEET
from benchmarks.common import ARCHFLAGS, measure, print_table, workspace

ROUNDS = 4
SOURCE = """#include <stdio.h>
#include <stdlib.h>
#include <math.h>
double part{n}(const double *a, int n) {{
  double sum = 0;
  for (int i = 0; i < n; i++) for (int j = 0; j < i; j++) sum += sqrt(a[i] * a[j] + {n});
  return sum;
}}
"""
PROGRAM = "double part0(const double *, int);\nint main(void) { return part0(0, 0); }\n"
CMAKE = """cmake_minimum_required(VERSION 3.18)
project(parts C)
file(GLOB parts part*.c)
add_library(parts STATIC ${parts})
file(GLOB programs RELATIVE ${CMAKE_SOURCE_DIR} program*.c)
foreach(program ${programs})
  add_executable(${program}.out ${program})
  target_link_libraries(${program}.out parts m)
endforeach()
"""
MESON = """project('parts', 'c')
parts = static_library('parts', {parts})
foreach program : {programs}
  executable(program + '.out', program, link_with: parts, link_args: '-lm')
endforeach
"""

_CMAKE = "test -d made || cmake -B made -G Ninja -DCMAKE_BUILD_TYPE=Release {}; ninja -C made"
_MESON = "test -d made || meson setup made --buildtype=release {}; ninja -C made"
#: Each way's command, and the plain one that it is compared with.
WAYS = {
    "CMake": (_CMAKE.format(""), None),
    "CMake under `exec`": (f"archflags exec fleet.yaml -- sh -ec '{_CMAKE.format('')}'", "CMake"),
    "`emit cmake`": (_CMAKE.format("-DCMAKE_PROJECT_INCLUDE=$PWD/held.cmake"), "CMake"),
    "`emit env`": (f". ./held.env; {_CMAKE.format('')}", "CMake"),
    # With no CC, Meson would put any ccache that it finds before the compiler.
    "Meson": (f"export CC=cc; {_MESON.format('')}", None),
    "`emit meson`": (_MESON.format("--native-file held.meson"), "Meson"),
}


def project(count):
    """A library of `count` short sources, and a program for every tenth."""
    folder = workspace(f"interfaces/{count}")
    parts = [f"part{n}.c" for n in range(count)]
    programs = [f"program{n}.c" for n in range(count // 10)]
    texts = {name: SOURCE.format(n=n) for n, name in enumerate(parts)}
    texts |= dict.fromkeys(programs, PROGRAM) | {"fleet.yaml": FLEET, "CMakeLists.txt": CMAKE}
    texts["meson.build"] = MESON.format(parts=parts, programs=programs)
    for name, text in texts.items():
        (folder / name).write_text(text)
    for kind in ("cmake", "env", "meson"):
        emit = [ARCHFLAGS, "emit", kind, "fleet.yaml", "-o", f"held.{kind}"]
        subprocess.run(emit, cwd=folder, check=True, capture_output=True)
    return folder


def rows(count):
    folder = project(count)
    runs = {name: [] for name in WAYS}
    for _ in range(ROUNDS):
        for name, (command, _) in WAYS.items():
            shutil.rmtree(folder / "made", ignore_errors=True)
            runs[name].append([measure(["sh", "-ec", command], cwd=folder) for _ in range(2)])
    best = {name: list(map(min, zip(*own, strict=True))) for name, own in runs.items()}
    for name, (_, peer) in WAYS.items():
        if peer:
            (clean, again), (plain, plain_again) = best[name], best[peer]
            cells = plain.seconds, clean.seconds - plain.seconds
            cells += clean.cpu_seconds - plain.cpu_seconds, again.seconds - plain_again.seconds
            yield count, name, *(f"{cell:.2f}" for cell in cells)


def main():
    header = "Sources", "Way", "Plain, s", "Added, s", "Added CPU, s", "Added with nothing to do, s"
    print_table("The ways to hold a build", header, (row for n in (50, 500) for row in rows(n)))


if __name__ == "__main__":
    main()
