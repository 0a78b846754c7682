"""Real wheels, fetched by pip. Each Python that the lists name must be on PATH."""

import subprocess
import sys
from functools import cache
from pathlib import Path

from archflags.files import read_table
from benchmarks.audit.truth import Case
from benchmarks.common import workspace

PYTHON = "3.11"
#: What the wheels import beside themselves. All but pyarrow run on any x86-64 CPU.
_SUPPORT = {
    PYTHON: "numpy==1.26.4 packaging typing-extensions cffi tqdm regex ml-dtypes==0.4.1 msgpack "
    "ndindex numexpr==2.10.1 py-cpuinfo pyyaml setuptools<80 protobuf decorator astor httpx "
    "opt-einsum==3.3.0 pillow==10.4.0 fsspec pyarrow==17.0.0 scipy==1.13.1 archspec psutil apsw "
    "scoring-matrices==0.2.2 absl-py etils importlib-resources texttable asn1crypto xopen "
    "pandas==2.2.3 pybind11 bitarray==2.9.2",
    "3.10": "numpy==1.24.4 setuptools<70",
    "3.9": "numpy==1.23.5 numexpr==2.8.4 packaging setuptools<70 scipy==1.10.1 pandas==1.5.3",
    "3.8": "numpy==1.24.4",
}
_PRELUDE = Path(__file__).with_name("prelude.py").read_text()


def _pip(python, *arguments):
    command = [sys.executable, "-m", "pip", *map(str, arguments), "-q", "--only-binary", ":all:"]
    subprocess.run([*command, "--python-version", python], check=True)


@cache
def _interpreter(python):
    command = [f"python{python}", "-c", "import sys; print(sys.executable)"]
    return subprocess.check_output(command, text=True).strip()


def fetch(pin, python=PYTHON):
    folder = workspace(f"audit/wheels/{pin}")
    if not any(folder.iterdir()):
        _pip(python, "download", "--no-deps", "-d", folder, pin)
    return next(folder.iterdir())


def _installed(name, python, *requirements):
    folder = workspace("audit/installed") / name
    if not folder.exists():
        _pip(python, "install", "--no-compile", "--target", folder, *requirements)
    return folder


def installed(pin):
    return _installed(pin, PYTHON, "--no-deps", fetch(pin))


def case_for(name, wheel, python, use):
    if python == "-":
        pattern, *arguments = use.split()
        program = next(_installed(name, PYTHON, "--no-deps", wheel).glob(pattern))
        return Case(name, wheel, [str(program), *arguments])
    own = _installed(name, python, "--no-deps", wheel)
    support = _installed(f"support-{python}", python, *_SUPPORT[python].split())
    env = {"PYTHONPATH": f"{own}:{support}", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    return Case(name, wheel, [_interpreter(python), "-S", "-c", _PRELUDE + use], env)


def cases(table):
    for pin, python, use in read_table(__file__, table):
        yield case_for(pin, fetch(pin, PYTHON if python == "-" else python), python, use)
