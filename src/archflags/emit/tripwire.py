"""The tripwire: it fails a compile for -march=native that no launcher saw.

GCC looks for cc1 in COMPILER_PATH, and Clang edits its command line as CCC_OVERRIDE_OPTIONS says,
so both can be caught however they were called. The launcher takes the tripwire away again.
"""

from __future__ import annotations

from archflags.emit.render import fill

FOLDER = "archflags-tripwire"
HEADER = "archflags-native.h"
STAND_INS = ("cc1", "cc1plus", "f951")
SEARCH_PATHS = ("COMPILER_PATH", "CPATH")
CLANG_EDIT = f"# s/^-march=native$/-include{HEADER}/"

_MESSAGE = (
    "-march=native reached a compiler that was called directly, where archflags cannot replace it."
    " Run the build under `archflags exec FLEET -- COMMAND`, and call the compiler by name or as"
    " $(CC), not by a fixed path."
)


def stand_in() -> str:
    return fill("shims/tripwire.sh", message=_MESSAGE)


def header() -> str:
    return fill("shims/tripwire.h", message=_MESSAGE)
