"""What the line that uses a wheel can call. It runs under the wheel's own Python."""

import glob
import importlib.util
import io  # noqa: F401
import os

D = bytes(i * i % 251 for i in range(65536))


def matrix():
    import numpy

    return numpy.frombuffer(D[:4096], "u1").astype("f4").reshape(64, 64)


def found(pattern):
    """A file of the wheel."""
    return glob.glob(os.path.join(os.environ["PYTHONPATH"].split(":")[0], pattern))[0]


def module(path):
    """One module, without the package around it and all that this would import."""
    spec = importlib.util.spec_from_file_location(path.replace("/", "."), found(f"{path}.*[oy]"))
    loaded = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(loaded)
    return loaded
