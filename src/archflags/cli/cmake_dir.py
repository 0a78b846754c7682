"""archflags cmake-dir"""

from __future__ import annotations


def command() -> None:
    """Print the folder that holds ArchFlags.cmake, for CMAKE_MODULE_PATH.

    \b
    Example:
      cmake -B build -DCMAKE_MODULE_PATH="$(archflags cmake-dir)"
    """
    from archflags.emit.cmake import MODULE_FOLDER

    print(MODULE_FOLDER)
