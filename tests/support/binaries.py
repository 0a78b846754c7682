"""Small binaries and wheels, and the audit's verdicts on them."""

import zipfile
from pathlib import Path

from archflags.audit.run import audit
from archflags.fleet.model import Fleet, Host, Runtime
from archflags.isa.levels import LEVELS
from support import need, run

#: Unless a test brings its own, one host for each level.
V1, V2, V3, V4 = LEVELS
LOOP = (
    "int top(int *v, int n) { int b = 0; while (n--) b = v[n] * 3 > b ? v[n] * 3 : b; return b; }\n"
)


def host(level=V4, os=None, libc=None, libraries=None, glibcxx=None, name=None):
    runtime = Runtime(libc, None if libraries is None else frozenset(libraries), glibcxx)
    return Host(name or level, LEVELS[level], LEVELS[level], level, os=os, runtime=runtime)


def audited(*paths, hosts=None, ignore=(), **options):
    fleet = Fleet(Path("fleet.yaml"), tuple(hosts or map(host, LEVELS)), ignore=ignore)
    return audit(fleet, paths, progress=lambda _: None, **options)


def verdicts(path, hosts=None):
    """For one file, on each host."""
    (result,) = audited(path, hosts=hosts).results
    return [outcome.verdict for outcome in result.outcomes]


def outcome(path, on):
    return audited(path, hosts=[on]).results[0].outcomes[0]


def build(output, source, *flags, compiler="gcc", language="c"):
    """A library, an object or a program, as the name of the output says."""
    output.parent.mkdir(parents=True, exist_ok=True)
    form = ["-shared"] if ".so" in output.name else ["-c"] if output.suffix == ".o" else []
    command = [need(compiler), "-O3", "-fPIC", *form, "-x", language, "-", "-x", "none"]
    run(*command, *flags, "-o", output, input=source)
    return output


def wheel(path, members):
    """`members` maps each name to a file, text or bytes."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content.read_bytes() if isinstance(content, Path) else content)
    return path
