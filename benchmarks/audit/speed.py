"""Time and memory of `archflags audit` beside elfx86exts, objdump and auditwheel."""

import resource
import shutil
from pathlib import Path

from archflags.binary.file import SHF_EXECINSTR, open_elf
from benchmarks.audit.accuracy import fleet_file
from benchmarks.audit.wheels import fetch, installed
from benchmarks.common import ARCHFLAGS, measure, print_table, workspace

#: Files that run everywhere are the slow case, since no early finding ends the search.
_SMALL = (
    ("numpy==1.26.4", "**/_multiarray_umath*.so"),
    ("grpcio==1.66.2", "**/cygrpc*.so"),
)
_LARGE = (
    ("opencv-python-headless==4.10.0.84", "**/cv2.abi3.so"),
    ("polars==1.9.0", "**/polars.abi3.so"),
)
_HEADER = ("File", "Code, MB", "Peer, s", "Audit, s", "Faster", "Peer, MB", "Audit, MB", "Smaller")


def _limit_memory():
    """elfx86exts takes hundreds of bytes for a byte of code."""
    resource.setrlimit(resource.RLIMIT_AS, (8 << 30, 8 << 30))


def _code_size(path):
    return sum(section.size for section in open_elf(path).sections if section.flags & SHF_EXECINSTR)


def _row(name, size, path, peer, **options):
    """The peers take long enough to be timed once."""
    theirs = measure([*peer, path], **options)
    ours = min(
        measure([ARCHFLAGS, "audit", "--no-cache", fleet_file(), path], ok=(0, 1)) for _ in range(3)
    )
    return (
        name,
        size,
        f"{theirs.seconds:.2f}",
        f"{ours.seconds:.2f}",
        f"{theirs.seconds / ours.seconds:.1f}x",
        f"{theirs.megabytes:.0f}",
        f"{ours.megabytes:.0f}",
        f"{theirs.megabytes / ours.megabytes:.1f}x",
    )


def _against(peer, files, **options):
    if not shutil.which(peer[0]):
        print(f"\n{peer[0]} is not installed, so it is not compared.")
        return
    # Away from its wheel, a file has no libraries for the audit to follow, so both read the same.
    alone = workspace("audit/alone")
    paths = [Path(shutil.copy(next(installed(pin).glob(name)), alone)) for pin, name in files]
    rows = [
        _row(path.name.split(".")[0], f"{_code_size(path) / 1e6:.1f}", path, peer, **options)
        for path in paths
    ]
    print_table(f"Audit against `{' '.join(peer)}`", _HEADER, rows)


def main():
    _against(["elfx86exts"], _SMALL, preexec_fn=_limit_memory)
    _against(["objdump", "-d"], _LARGE)
    row = _row(
        "paddlepaddle 2.6.2", "", fetch("paddlepaddle==2.6.2"), ["auditwheel", "show"], ok=(0, 1)
    )
    print_table(
        "Audit against `auditwheel show` (memory is that of the largest process)", _HEADER, [row]
    )
