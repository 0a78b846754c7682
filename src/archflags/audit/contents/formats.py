"""Telling from a file's first bytes whether it may hold native code."""

from __future__ import annotations

import io
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from typing import IO, cast

from archflags.binary.archive import ARCHIVE_MAGIC, THIN_MAGIC
from archflags.binary.file import BITCODE_MAGIC, MAGIC
from archflags.files import MIB

RPM_MAGIC, CPIO_MAGIC = b"\xed\xab\xee\xdb", b"07070"
GZIP, BZIP2, XZ, LZMA = b"\x1f\x8b\x08", b"BZh", b"\xfd7zXZ\0", b"]\0\0"
#: Enough to hold a whole first block of bzip2, which gives no byte before that.
LONGEST_HEAD = MIB
_HEAD = 1024
_COMPRESSED = re.compile(
    rb"\x1f\x8b\x08|BZh[1-9]|\xfd7zXZ\0|\]\0\0..\xff{8}|\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    re.DOTALL,
)
_ARCHIVE_NAME = re.compile(
    r"(?i).*\.(whl|zip|[jwe]ar|deb|rpm|conda|tar(\.(gz|bz2|xz|zstd?))?|t[gbx]z|tbz2|tzst)"
)


class Format(Enum):
    """The value is what reports call it."""

    OTHER = "no native code"
    SCRIPT = "a script"
    NATIVE = "ELF code"

    TAR = "a tar archive"
    ZIP = "a zip archive"
    DEB = "a Debian package"
    RPM = "an RPM package"
    CPIO = "a cpio archive"
    COMPRESSED = "a compressed file"
    #: An executable jar, a zipapp, or an installer.
    SCRIPT_WITH_DATA = "a script with data appended"
    LAYER = "a layer of an image"
    APPIMAGE = "an AppImage"
    PYINSTALLER = "a PyInstaller program"

    WINDOWS = "Windows code"
    MACOS = "macOS code"
    OTHER_ARCHIVE = "an archive or a disk image in another format"
    LFS_POINTER = "a Git LFS pointer in place of the file"
    MISNAMED = "named like an archive, but not one"
    NO_ACCESS = "not readable by this user"


ARCHIVES = frozenset(
    Format[name] for name in ("TAR", "ZIP", "DEB", "RPM", "CPIO", "COMPRESSED", "SCRIPT_WITH_DATA")
)
PLAIN = frozenset({Format.OTHER, Format.SCRIPT})

_SIGNATURES = [
    (found, re.compile(signature, re.DOTALL))
    for found, signature in (
        (Format.DEB, ARCHIVE_MAGIC + b"debian-binary"),
        (Format.NATIVE, b"|".join((MAGIC, ARCHIVE_MAGIC, THIN_MAGIC, BITCODE_MAGIC))),
        # Java's modules put four bytes of their own first.
        (Format.ZIP, rb"(JM\x01\0)?PK(\x03\x04|\x05\x06|\x07\x08)"),
        (Format.RPM, RPM_MAGIC),
        (Format.CPIO, rb"07070[12][0-9A-Fa-f]{104}"),
        (Format.TAR, rb".{257}ustar[ \0]|.{148}[0-7 ]{6}\0 [0-7\0].{100}\0{72}"),
        # Java's classes start as a universal binary does, but with a number of 45 or more.
        (Format.MACOS, rb"[\xce\xcf]\xfa\xed\xfe|\xca\xfe\xba[\xbe\xbf]\0\0\0[\x01-\x14]"),
        # A program or DLL, and an x86-64 object.
        (Format.WINDOWS, rb"MZ.{58}..\0\0|\x64\x86.\0.{12}\0\0"),
        (
            Format.OTHER_ARCHIVE,
            # 7z, RAR, SquashFS, CAB, xar, LZ4, lzip, lzop, compress, qcow, VMDK, old cpio, asar.
            rb"7z\xbc\xaf|Rar!\x1a|hsqs|MSCF\0|xar!\0|\x04\x22\x4d\x18|\x02\x21\x4c\x18|LZIP\x01"
            rb"|\x89LZO|\x1f\x9d\x90|QFI\xfb|KDMV|070707[0-7]{70}|\x04\0\0\0.{12}\{\"files\""
            # Apptainer's images.
            rb"|#!/usr/bin/env run-singularity\n\0SIF_MAGIC",
        ),
    )
]
#: These have their signatures far from the start.
_DISK_IMAGE_NAME = re.compile(r"(?i).*\.(iso|img|dmg|msi|vhdx?|vdi|ext[234]|erofs|tar\.br)")
_NATIVE_NAME = re.compile(r".*\.(so(\.[\d.]+)?|a|o|node)")


def is_compressed(head: bytes) -> bool:
    return bool(_COMPRESSED.match(head))


def decompressed(stream: IO[bytes], head: bytes) -> IO[bytes]:
    """What a stream holds, given its first bytes. It may not be compressed at all."""
    import bz2
    import gzip
    import lzma

    if not is_compressed(head):
        return stream
    if head.startswith(GZIP):
        return cast("IO[bytes]", gzip.GzipFile(fileobj=stream))
    if head.startswith(BZIP2):
        return bz2.BZ2File(stream)
    if head.startswith((XZ, LZMA)):
        return lzma.LZMAFile(stream)
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    # `zstd --long` writes windows of up to 2 GiB, which the library refuses unless told.
    options = {zstd.DecompressionParameter.window_log_max.value: 31}
    return cast("IO[bytes]", zstd.ZstdFile(stream, options=options))


def _holds_nothing(name: str, packed: bytes) -> bool:
    """Whether a compressed file is seen to be a manual page, a table or the like."""
    # Whatever goes wrong here is reported when the file is opened as an archive.
    with suppress(Exception):
        head = decompressed(io.BytesIO(packed), packed).read(_HEAD)
        inner = name.rpartition(".")[0]
        return not is_compressed(head) and format_of(inner, lambda _: head) in PLAIN
    return False


def format_of(name: str, first: Callable[[int], bytes]) -> Format:
    """`first` gives up to that many of the file's first bytes."""
    head = first(_HEAD)
    for found, signature in _SIGNATURES:
        if signature.match(head):
            return found
    if is_compressed(head):
        is_plain = not _ARCHIVE_NAME.fullmatch(name) and _holds_nothing(name, first(LONGEST_HEAD))
        return Format.OTHER if is_plain else Format.COMPRESSED
    if head.startswith(b"#!"):
        return Format.SCRIPT_WITH_DATA if b"\0" in first(LONGEST_HEAD) else Format.SCRIPT
    is_archive = bool(_ARCHIVE_NAME.fullmatch(name))
    if head.startswith(b"version https://git-lfs") and (is_archive or _NATIVE_NAME.fullmatch(name)):
        return Format.LFS_POINTER
    if is_archive and head:
        # An empty tar archive is all zeros.
        return Format.MISNAMED if head.strip(b"\0") else Format.TAR
    return Format.OTHER_ARCHIVE if head and _DISK_IMAGE_NAME.fullmatch(name) else Format.OTHER
