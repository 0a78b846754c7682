"""Damaged files give a verdict or an ArchflagsError, and nothing else."""

import contextlib
import random

import pytest

from archflags.audit import report
from archflags.errors import ArchflagsError
from support import ROOT, run
from support.binaries import V1, V3, audited, build, host, wheel

pytestmark = pytest.mark.filterwarnings("error")

ROUNDS = 250
HOSTS = [host(V1, os="centos-7"), host(V3, libc="glibc 2.31", libraries={"libc.so.6", "libz.so.1"})]
SOURCE = f"""
#include "{ROOT}/benchmarks/audit/sources/pointers.c"
#include <dlfcn.h>
static int plain(void) {{ return !dlopen("libz.so", 1); }}
__attribute__((target("avx2"))) static int wide(void) {{ return plain() * 0.5; }}
static void *pick(void) {{ choose(); return to_bits == fast_bits ? wide : plain; }}
int one(void) __attribute__((ifunc("pick")));
int main(void) {{ return one(); }}
"""


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    small = ["-Os", "-Wl,-z,noseparate-code,-z,max-page-size=16,-rpath,$ORIGIN"]
    library = build(folder / "libx.so", SOURCE, *small)
    build(folder / "program", SOURCE, "-no-pie", "-s", *small)
    run(
        "ar",
        "rcs",
        folder / "libx.a",
        build(folder / "an object with a long name.o", SOURCE, "-Os"),
    )
    manifest = '{"tiers": [{"name": "x86-64-v2", "files": ["p/libx.so"]}]}'
    wheel(folder / "p.whl", {"p/libx.so": library, "p.dist-info/archflags.json": manifest})
    return folder


def damaged(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice([1, 2, 8, 40])):
        # Headers lie at both ends.
        at = chance.choice([chance.randrange(700), -chance.randrange(2000), chance.getrandbits(20)])
        width = chance.choice([1, 2, 4, 8])
        at = at % (len(data) - 8) // width * width
        value = chance.choice(
            [0, 1, -1, 1 << 8 * width - 1, chance.getrandbits(12), chance.getrandbits(64)]
        )
        data[at : at + width] = (value % 256**width).to_bytes(width, "little")
    return data[: chance.randrange(len(data))] if chance.random() < 0.05 else data


@pytest.mark.parametrize("name", ["libx.so", "program", "libx.a", "p.whl"])
def test_damage(samples, tmp_path, name):
    chance, sound = random.Random(name), (samples / name).read_bytes()
    judged = 0
    for _ in range(ROUNDS):
        (tmp_path / name).unlink(missing_ok=True)
        (tmp_path / name).write_bytes(damaged(sound, chance))
        with contextlib.suppress(ArchflagsError):
            found = audited(tmp_path / name, hosts=HOSTS)
            assert report.text_report(found, lambda text, _: text).encode()
            judged += 1
    assert 0 < judged < ROUNDS


@pytest.mark.parametrize("name", ["libx.so", "program", "libx.a", "p.whl"])
def test_a_truncated_file_is_an_error(samples, tmp_path, name):
    sound = (samples / name).read_bytes()
    for size in (20, 100, len(sound) // 2, len(sound) - 10):
        (tmp_path / name).write_bytes(sound[:size])
        with pytest.raises(ArchflagsError, match="truncated or malformed"):
            audited(tmp_path / name)
