"""The real wheels of wheels.txt, fetched by pip."""

import re
import subprocess
import sys

from archflags.files import read_table
from benchmarks.audit.truth import UNSEEN, Case, part_of
from benchmarks.common import workspace

#: What the wheels import beside themselves. These run on any x86-64 CPU.
_SUPPORT = (
    "numpy==1.26.4 packaging typing-extensions cffi tqdm regex ml-dtypes==0.4.1 msgpack ndindex "
    "numexpr==2.10.1 py-cpuinfo pyyaml setuptools protobuf decorator astor httpx opt-einsum==3.3.0 "
    "pillow==10.4.0 fsspec pyarrow==17.0.0 scipy==1.13.1"
)
_PRELUDE = """
import io
D = bytes(i * i % 251 for i in range(65536))
def matrix():
    import numpy
    return numpy.frombuffer(D[:4096], "u1").astype("f4").reshape(64, 64)
"""


def _pip(*arguments):
    command = [sys.executable, "-m", "pip", *map(str, arguments), "-q", "--only-binary", ":all:"]
    subprocess.run(command, check=True)


def fetch(pin):
    folder = workspace("audit/wheels")
    prefix = re.sub(r"[-_]", "_", pin).replace("==", "-") + "-"

    def downloaded():
        return [path for path in folder.iterdir() if path.name.lower().startswith(prefix)]

    if not downloaded():
        _pip("download", "--no-deps", "-d", folder, pin)
    return downloaded()[0]


def _installed(name, *requirements):
    folder = workspace("audit/installed") / name
    if not folder.exists():
        _pip("install", "--no-compile", "--target", folder, *requirements)
    return folder


def installed(pin):
    return _installed(pin, "--no-deps", fetch(pin))


def case_for(name, wheel, use, part):
    folders = _installed(name, "--no-deps", wheel), _installed("support", *_SUPPORT.split())
    env = {"PYTHONPATH": ":".join(map(str, folders)), "OPENBLAS_NUM_THREADS": "1"}
    return Case(name, wheel, [sys.executable, "-c", _PRELUDE + use], part, env)


def cases():
    for number, (pin, use) in enumerate(read_table(__file__, "wheels.txt"), 1):
        yield case_for(pin, fetch(pin), use, part_of(number))
    for pin, use in read_table(__file__, "unseen.txt"):
        yield case_for(pin, fetch(pin), use, UNSEEN)
