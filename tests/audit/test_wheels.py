"""Wheels and folders: their limits, and builds that are picked at run time."""

import tempfile
import zipfile

import pytest

from archflags.audit.contents import limits
from archflags.errors import ArchflagsError
from support.binaries import LOOP, V1, audited, build, host, outcome, verdicts, wheel

INIT = "void *PyInit_m(void) { return top; }\n"
PICKS = "import cpuinfo\nif 'avx2' in flags:\n    from .m_avx2 import *\n"


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return build(tmp_path_factory.mktemp("plain") / "m.so", LOOP + INIT)


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    return build(tmp_path_factory.mktemp("wide") / "m.so", LOOP + INIT, "-mavx2")


def test_a_wheel_is_one_result_that_names_its_members(tmp_path, plain, wide):
    path = wheel(tmp_path / "p.whl", {"p/a.so": plain, "p/b.bin": wide, "p/c.so": "text"})
    assert verdicts(path) == ["likely-fails", "likely-fails", "ok", "ok"]
    assert [finding.file for finding in outcome(path, host(V1)).findings] == ["p/b.bin"]


def test_a_wheel_without_native_code(tmp_path):
    assert verdicts(wheel(tmp_path / "p.whl", {"p.py": ""})) == ["ok"] * 4


@pytest.mark.parametrize(
    ("source", "verdict"),
    [(PICKS, "ok"), ("from .m_avx2 import *\n", "likely-fails"), ("", "unknown")],
)
def test_a_variant_is_passed_over_only_if_something_chooses(tmp_path, plain, wide, source, verdict):
    members = {"p/__init__.py": source, "p/m.so": plain, "p/m_avx2.so": wide}
    assert outcome(wheel(tmp_path / "p.whl", members), host(V1)).verdict == verdict


def test_variants_of_which_none_runs(tmp_path, wide):
    members = {"p/__init__.py": PICKS, "p/m.so": wide, "p/m_avx2.so": wide}
    assert outcome(wheel(tmp_path / "p.whl", members), host(V1)).verdict == "likely-fails"


@pytest.mark.parametrize(("called", "verdict"), [("has", "ok"), ("top", "likely-fails")])
def test_a_bundled_library_is_judged_by_what_the_wheel_calls(tmp_path, called, verdict):
    kernel = build(tmp_path / "kernel.o", LOOP, "-mavx2")
    check = 'int has(void) { return __builtin_cpu_supports("avx2"); }'
    library = build(tmp_path / "libk.so", check, kernel, "-Wl,-soname,libk.so")
    source = f"int {called}(); long PyInit_m(void) {{ return {called}(0, 0); }}"
    module = build(tmp_path / "m.so", source, library, "-Wl,-rpath,$ORIGIN")
    path = wheel(tmp_path / "p.whl", {"m.so": module, "libk.so": library})
    assert outcome(path, host(V1)).verdict == verdict


def test_glibc_hwcaps(tmp_path):
    build(tmp_path / "libx.so", LOOP)
    build(tmp_path / "glibc-hwcaps/x86-64-v3/libx.so", LOOP, "-march=x86-64-v3")
    assert audited(tmp_path).verdict == "ok"


def test_other_architectures(tmp_path, plain):
    arm = plain.read_bytes()[:18] + b"\xb7\0" + plain.read_bytes()[20:]
    (tmp_path / "arm.so").write_bytes(arm)
    found = outcome(tmp_path / "arm.so", host())
    assert found.verdict == "fails" and "built for AArch64" in found.findings[0].cause
    assert (
        outcome(wheel(tmp_path / "p.whl", {"a.so": arm, "x.so": plain}), host()).verdict
        == "unknown"
    )


def test_nothing_is_written_outside_the_temporary_folder(tmp_path, monkeypatch, wide):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    members = {"../../up.so": wide, f"{tmp_path}/absolute.so": wide}
    assert len(outcome(wheel(tmp_path / "p.whl", members), host(V1)).findings) == 2
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["p.whl", "scratch"]


def test_a_wheel_past_the_ratio_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "p.whl", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("x.so", b"\x7fELF" + bytes(65 << 20))
    with pytest.raises(ArchflagsError, match="100 times its size"):
        audited(tmp_path / "p.whl")


@pytest.mark.parametrize("limit", ["MOST_MEMBERS", "MOST_BYTES"])
def test_a_wheel_past_a_size_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(ArchflagsError, match="over the limit"):
        audited(wheel(tmp_path / "p.whl", {"a": "a", "b": "b"}))
