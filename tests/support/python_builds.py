"""Building the `checksum` example projects, and running what comes out."""

import shutil
import sys
import zipfile

from support import EXAMPLES, qemu, run
from support.emulation import runs_on

TABLE = '[tool.archflags]\nfleet = "fleet.yaml"\n'
CORE2 = "hosts: [{guest: core2duo}]\n"
V3 = "hosts: [x86-64-v3]\n"

_CHECK = "import checksum; assert checksum.of(bytes(range(200))) == 2646700"


def example(name, folder):
    """A copy of an example, at a path with a space."""
    return shutil.copytree(EXAMPLES / name, folder / "my project")


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def call_backend(project, backend, hook, *arguments, **options):
    """Call a PEP 517 hook as tox does, with the backend's name on the command line."""
    code = (
        "import importlib, sys\n"
        "print(getattr(importlib.import_module(sys.argv[1]), 'build' + sys.argv[2])(*sys.argv[3:]))"
    )
    hook = hook.removeprefix("build")
    return run(sys.executable, "-c", code, backend, hook, *arguments, cwd=project, **options)


def build(project, *arguments, **options):
    """Run the `build` frontend without isolation."""
    return run(sys.executable, "-m", "build", "-n", "-x", *arguments, project, **options)


def announcements(result):
    lines = (result.stdout + result.stderr).splitlines()
    return [line.strip() for line in lines if "archflags: building for" in line and "host" in line]


def unpacked_wheel(project):
    [wheel] = project.glob("dist/*.whl")
    shutil.rmtree(project / "dist/unpacked", ignore_errors=True)
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(project / "dist/unpacked")
    return project / "dist/unpacked"


def runs_on_core2(folder):
    """Whether the module in this folder works, or else is stopped by SIGILL or its guard."""
    if "this CPU lacks" in qemu("core2duo", sys.executable, "-Sc", _CHECK, cwd=folder).stderr:
        return False
    return runs_on("core2duo", sys.executable, "-S", "-c", _CHECK, cwd=folder)
