"""Debian's libraries, most of them with run-time dispatch. Each is loaded, and no more."""

import sys
from pathlib import Path

from benchmarks.audit.truth import Case

_FOLDER = Path("/usr/lib/x86_64-linux-gnu")
_NAMES = """
    libc.so.6 libm.so.6 libstdc++.so.6 libcrypto.so.3 libgcrypt.so.20 libgnutls.so.30 libgmp.so.10
    libzstd.so.1 liblzma.so.5 libnettle.so.8 libgfortran.so.5 libsqlite3.so.0 libjpeg.so.62
    libwebp.so.7 libpixman-1.so.0 libdav1d.so.6 libaom.so.3 libx265.so.199 libLLVM-14.so.1
    libz3.so.4 libxxhash.so.0 libgomp.so.1 libatomic.so.1 libdeflate.so.0
"""


def cases():
    for name in _NAMES.split():
        if (_FOLDER / name).exists():
            command = [sys.executable, "-S", "-c", f"import ctypes; ctypes.CDLL({name!r})"]
            yield Case(name, _FOLDER / name, command)
