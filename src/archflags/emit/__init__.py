"""The kinds of file that `archflags emit` writes."""

#: For each kind, the function from a plan to the file's text.
KINDS = {
    "cmake": "archflags.emit.cmake:generate",
    "setuptools": "archflags.emit.setuptools:generate",
    "dispatch": "archflags.emit.dispatch:generate",
    "env": "archflags.emit.toolchains:env",
    "meson": "archflags.emit.toolchains:meson",
    "cargo": "archflags.emit.toolchains:cargo",
    "go": "archflags.emit.toolchains:go",
}
