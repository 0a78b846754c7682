"""Real projects that have their own dispatch, built into wheels at each level."""

import os
import subprocess
import sys

from archflags.isa.levels import LEVELS
from benchmarks.audit.wheels import PYTHON, case_for
from benchmarks.common import workspace

_PROJECTS = {
    "pybase64==1.4.0": "import pybase64 as b; b.b64decode(b.b64encode(D))",
    "crc32c==2.7.1": "import crc32c; crc32c.crc32c(D)",
    "zlib-ng==0.5.1": "from zlib_ng import zlib_ng as z; z.decompress(z.compress(D))",
    "zstd==1.5.5.1": "import zstd; zstd.decompress(zstd.compress(D, 9, 1))",
}


def _built(pin, level):
    folder = workspace(f"audit/projects/{pin}-{level}")
    if not any(folder.glob("*.whl")):
        command = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "--no-cache-dir"]
        command += ["--no-binary", pin.partition("=")[0], "-w", folder, pin]
        subprocess.run(command, env=os.environ | {"CFLAGS": f"-O2 -g0 -march={level}"}, check=True)
    return next(folder.glob("*.whl"))


def cases():
    for pin, use in _PROJECTS.items():
        for level in list(LEVELS)[1:]:
            yield case_for(f"{pin}-{level}", _built(pin, level), PYTHON, use)
