"""Upstream sources from Debian's archive, fetched without changing the system's apt settings."""

import re
import subprocess
import tarfile
from pathlib import Path

from benchmarks.common import workspace

_SOURCES = (
    "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] "
    "http://deb.debian.org/debian bookworm main\n"
)


def _apt(*arguments, cwd):
    state = workspace("debian/apt")
    settings = {
        "Dir::Etc::SourceList": state / "sources.list",
        "Dir::Etc::SourceParts": "-",
        "Dir::State::Lists": workspace("debian/apt/lists"),
        "Dir::Cache": state,
    }
    command = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
    if not any(state.glob("lists/*Sources*")):
        (state / "sources.list").write_text(_SOURCES)
        subprocess.run([*command, "update"], check=True, capture_output=True)
    subprocess.run([*command, *arguments], check=True, capture_output=True, cwd=cwd)


def debian_source(package) -> Path:
    """The folder of a source package of Debian 12, without Debian's patches."""
    folder = workspace(f"debian/{package}")
    if not (folder / "unpacked").exists():
        _apt("source", "--tar-only", package, cwd=folder)
        (name,) = (path for path in folder.iterdir() if re.search(r"\.orig\.tar\.\w+$", path.name))
        with tarfile.open(name) as archive:
            archive.extractall(folder / "unpacked", filter="data")
    (top,) = (folder / "unpacked").iterdir()
    return top
