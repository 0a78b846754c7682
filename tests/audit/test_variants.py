"""Builds of one file for several CPUs, and the code that picks among them."""

import pytest

from archflags.audit import variants
from support.binaries import LOOP, V1, build, host, outcome, wheel

INIT = "void *PyInit_m(void) { return top; }\n"
ASKS = "from cpuinfo import get_cpu_info\nflags = get_cpu_info()['flags']\n"
BUILDS_NAME = "load('m' + ('_avx2' if 'avx2' in flags else ''), 'm')\n"


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("builds")
    return build(folder / "a.so", LOOP + INIT), build(folder / "b.so", LOOP + INIT, "-mavx2")


def verdict(folder, members):
    return outcome(wheel(folder / "p.whl", members), host(V1)).verdict


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (ASKS + "if 'avx2' in flags:\n    from .m_avx2 import *\n", "ok"),
        (ASKS + BUILDS_NAME, "ok"),
        (ASKS + "load(name + '_avx2' * ('avx2' in flags))", "ok"),
        ("try:\n    from .m_avx2 import *\nexcept ImportError:\n    from .m import *\n", "unknown"),
        ("", "unknown"),
        (ASKS + "from .m_avx2 import *\n", "likely-fails"),
    ],
)
@pytest.mark.parametrize(
    "names", [("m.so", "m_avx2.so"), ("m_generic.so", "m_avx2.so")], ids=["plain", "generic"]
)
def test_only_code_that_asks_the_cpu_makes_it_ok(tmp_path, builds, names, source, expected):
    members = {f"p/{name}": path for name, path in zip(names, builds, strict=True)}
    assert verdict(tmp_path, members | {"p/__init__.py": source}) == expected


def test_a_folder_for_each_cpu(tmp_path, builds):
    source = ASKS + "CDLL(f\"{'avx2' if 'avx2' in flags else 'basic'}/libm.so\")"
    members = {"p/basic/libm.so": builds[0], "p/avx2/libm.so": builds[1], "p/lib.py": source}
    assert verdict(tmp_path, members) == "ok"


@pytest.mark.parametrize(
    ("asks", "expected"), [('__builtin_cpu_supports("avx2")', "ok"), ("ask_python()", "unknown")]
)
def test_a_compiled_module_picks(tmp_path, builds, asks, expected):
    source = f"""int ask_python(); void *PyImport_ImportModule(const char *);
        void *PyInit_f() {{ return PyImport_ImportModule({asks} ? "isa.avx2" : "isa.sse2"); }}"""
    members = {"p/isa/sse2.so": builds[0], "p/isa/avx2.so": builds[1]}
    assert verdict(tmp_path, members | {"p/f.so": build(tmp_path / "f.so", source)}) == expected


def test_work_grows_with_the_number_of_files(tmp_path, builds, monkeypatch):
    calls, name = [], variants._name
    monkeypatch.setattr(variants, "_name", lambda binary: calls.append(binary) or name(binary))
    members = {f"p/m{number}_avx2.so": builds[1] for number in range(100)}
    assert verdict(tmp_path, members | {"p/__init__.py": ASKS}) == "likely-fails"
    assert len(calls) <= 5 * len(members)
