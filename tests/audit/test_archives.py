"""Packages and archives, made by their own tools: what is read, what is not, and the limits."""

import gzip
import os
import random
import tempfile
import zipfile

import pytest
from PyInstaller.archive.writers import CArchiveWriter

from archflags.audit.contents import limits
from archflags.errors import ArchflagsError
from support import archflags, fleet_file, need, run, write
from support.binaries import V1, V3, audited, build, host, outcome, verdicts, wheel
from support.images import BARE, RETURNS_ONE, START, WIDE, tar_bytes

HOSTS = [host(V1), host(V3)]
WINDOWS = b"MZ" + bytes(58) + b"\x80\0\0\0" + bytes(64) + b"PE\0\0"
SPEC = """
Name: x
Version: 1
Release: 1
Summary: x
License: none
AutoReqProv: no
%description
%install
cp -a {tree}/usr %{{buildroot}}/
%files
/usr
"""


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """A program that finds its library only through a link."""
    tree = tmp_path_factory.mktemp("tree")
    library = build(tree / "usr/lib/liba.so.1.0", WIDE, "-mavx", *BARE, "-Wl,-soname,liba.so.1")
    (tree / "usr/lib/liba.so.1").symlink_to("liba.so.1.0")
    program = build(tree / "usr/bin/app", START, *BARE, library, "-Wl,-rpath,$ORIGIN/../lib")
    os.link(program, tree / "usr/bin/same")
    return tree


def deb(tree, path, compression):
    run("cp", "-a", tree, path.parent / "deb")
    control = "Package: x\nVersion: 1\nArchitecture: amd64\nMaintainer: x\nDescription: x\n"
    write(path.parent / "deb", {"DEBIAN/control": control})
    run(need("dpkg-deb", "dpkg"), f"-Z{compression}", "--build", path.parent / "deb", path)


def rpm(tree, path, compression):
    (path.parent / "x.spec").write_text(SPEC.format(tree=tree))
    macros = [
        f"_topdir {path.parent}",
        f"_binary_payload w3.{compression}",
        "__os_install_post %{nil}",
        "_build_id_links none",
        f"_dbpath {path.parent}/db",
    ]
    run(need("rpmbuild", "rpm"), "-bb", *(f"-D{macro}" for macro in macros), path.parent / "x.spec")
    next(path.parent.glob("RPMS/*/*.rpm")).rename(path)


def tar(tree, path, option):
    run("tar", option, "-cf", path, "-C", tree, "usr")


def conda(tree, path, _):
    tar(tree, path.parent / "pkg", "--zstd")
    wheel(path, {"metadata.json": "{}", "info-x.tar.zst": "", "pkg-x.tar.zst": path.parent / "pkg"})


def nested(tree, path, prefix):
    tar(tree, path.parent / "inner", "--gzip")
    path.write_bytes(prefix + wheel(path, {"lib/inner.tgz": path.parent / "inner"}).read_bytes())


MAKERS = [
    *((deb, "x.deb", form) for form in ("gzip", "xz", "zstd", "none")),
    *((rpm, "x.rpm", form) for form in ("gzdio", "xzdio", "zstdio")),
    *(
        (tar, "x", f"--{form}")
        for form in ("gzip", "bzip2", "xz", "lzma", "zstd", "format=v7", "posix")
    ),
    (conda, "x.conda", None),
    (nested, "x.jar", b""),
    (nested, "x", b"#!/bin/sh\nexec java -jar $0\n"),
]


@pytest.mark.parametrize(("make", "name", "form"), MAKERS)
def test_each_kind_is_read_and_damage_is_never_ok(tree, tmp_path, make, name, form):
    path = tmp_path / name
    make(tree, path, form)
    captured = [
        one._replace(runtime=host(libc="glibc 2.36", libraries=()).runtime) for one in HOSTS
    ]
    assert verdicts(path, captured) == ["fails", "ok"]
    assert outcome(path, host(V1)).findings[0].file.endswith("usr/lib/liba.so.1.0")

    sound, chance = path.read_bytes(), random.Random(name)
    for _ in range(8):
        at = chance.randrange(600, len(sound) * 2 // 3)
        for damaged in (sound[:at], sound[:at] + chance.randbytes(40) + sound[at + 40 :]):
            path.write_bytes(damaged)
            try:
                found = audited(path, hosts=HOSTS)
            except ArchflagsError:
                continue
            assert found.verdict != "ok" or len(damaged) == len(sound)


def test_a_compressed_file_is_read_if_it_is_code(tree, tmp_path):
    (tmp_path / "manual.1.gz").write_bytes(gzip.compress(b".TH x"))
    (tmp_path / "a.so.gz").write_bytes(gzip.compress((tree / "usr/lib/liba.so.1").read_bytes()))
    found = audited(tmp_path, hosts=HOSTS)
    assert (found.verdict, found.skipped) == ("fails", 1)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("m.pyd", WINDOWS),
        ("m.so", b"\xcf\xfa\xed\xfe\x07\0\0\x01"),
        ("x.7z", b"7z\xbc\xaf\x27\x1c"),
        ("x.snap", b"hsqs"),
        ("x.iso", b"\0" * 2000),
        ("x.tar.gz", gzip.compress(tar_bytes({"a": b"a" * 999}))[:-12]),
        ("x.zip", b"<html>Not found</html>"),
        ("install.sh", b"#!/bin/sh\nexit\n\x1f\x8b\x08\0"),
        ("libx.so", b"version https://git-lfs.github.com/spec/v1\n"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_may_hold_code_and_is_not_read_is_unknown(tmp_path, name, content):
    assert verdicts(wheel(tmp_path / "p.whl", {name: content}), HOSTS) == ["unknown"] * 2
    (tmp_path / "p.whl").unlink()
    (tmp_path / name).write_bytes(content)
    assert verdicts(tmp_path, HOSTS) == ["unknown"] * 2


def test_what_holds_no_code_for_linux_is_passed(tmp_path):
    members = {"A.class": b"\xca\xfe\xba\xbe\0\0\0\x3d", "pip/_vendor/distlib/t64.exe": WINDOWS}
    assert verdicts(wheel(tmp_path / "p.whl", members), HOSTS) == ["ok", "ok"]


def test_no_member_is_written_or_read_outside(tree, tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    plain = build(tmp_path / "plain.so", RETURNS_ONE, *BARE)
    members = {
        "out": f"-> {tmp_path}",
        "out/through.so": plain,
        "../../up.so": plain,
        f"{tmp_path}/absolute.so": plain,
        "soft.so": f"-> {tree}/usr/lib/liba.so.1.0",
        "hard.so": f"=> {tree}/usr/lib/liba.so.1.0",
        "loop": "-> loop",
        "loop/x.so": plain,
    }
    (tmp_path / "x.tar").write_bytes(tar_bytes(members))
    assert verdicts(tmp_path / "x.tar", HOSTS) == ["ok", "ok"]
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["plain.so", "scratch", "x.tar"]


def test_a_bomb_is_refused(tmp_path):
    header = tar_bytes({"zeros": bytes(1)})[:512]
    header = header[:124] + b"%011o" % (1 << 32) + header[135:148] + b" " * 8 + header[156:]
    header = header[:148] + b"%06o\0 " % sum(header) + header[156:]
    (tmp_path / "x.tgz").write_bytes(gzip.compress(header) + gzip.compress(bytes(1 << 24)) * 256)
    with pytest.raises(ArchflagsError, match="100 times its size"):
        audited(tmp_path / "x.tgz")


def test_a_bomb_of_many_small_archives_is_refused(tmp_path):
    content = bytes(1 << 20)
    for _ in range(4):
        content = wheel(tmp_path / "x.zip", {f"{n}.z": content for n in range(16)}).read_bytes()
    with pytest.raises(ArchflagsError, match="100 times its size"):
        audited(tmp_path / "x.zip")


def test_nesting_has_a_limit(tmp_path):
    content = b"text"
    for _ in range(limits.MOST_NESTING):
        content = wheel(tmp_path / "x.zip", {"x.z": content}).read_bytes()
    assert audited(tmp_path / "x.zip").verdict == "ok"
    found = audited(wheel(tmp_path / "x.zip", {"x.z": content}))
    assert found.verdict == "unknown" and "nested over the limit" in found.errors[0]


def test_an_encrypted_zip_is_unknown(tmp_path):
    with zipfile.ZipFile(tmp_path / "x.zip", "w") as archive:
        archive.writestr("a.so", "secret")
        archive.infolist()[0].flag_bits |= 1
    assert verdicts(tmp_path / "x.zip", HOSTS) == ["unknown"] * 2


def test_latin1_names(tree, tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    run("cp", "-a", tree, folder)
    run("tar", "-cf", folder / os.fsdecode(b"\xe9.tar"), "-C", tmp_path, folder.name + "/usr")
    fleet = fleet_file(tmp_path, "hosts: [core2]")
    for form in ("text", "json"):
        result = archflags("audit", fleet, folder, "--format", form, check=False)
        assert (result.returncode, result.stderr) == (1, "") and "caf\\udce9" in result.stdout


def test_ignore_counts_from_the_fleet_file(tree, tmp_path):
    run("cp", "-a", tree, tmp_path / "dist")
    tar(tree, tmp_path / "dist/x.tar", "--posix")
    for pattern, status in ((tmp_path.name, 1), ("dist/usr/lib", 1), ("usr/lib/liba.so*", 0)):
        fleet_file(tmp_path, f"hosts: [core2]\naudit: {{ignore: ['{pattern}']}}")
        result = archflags("audit", "fleet.yaml", "dist", cwd=tmp_path, check=False)
        assert result.returncode == status
        assert ("no audited file matches" in result.stdout) == (pattern == tmp_path.name)


def test_what_a_pyinstaller_program_has_packed(tree, tmp_path):
    files = {
        "liba.so.1": tree / "usr/lib/liba.so.1.0",
        "p/tool": tree / "usr/bin/app",
        "base_library.zip": wheel(tmp_path / "base.zip", {"os.pyc": ""}),
    }
    entries = [(name, str(path), True, "b") for name, path in files.items()]
    CArchiveWriter(str(tmp_path / "packed"), entries, "libpython3.so")
    program = build(tmp_path / "app", START + RETURNS_ONE, *BARE, "-static")
    assert verdicts(program, HOSTS) == ["ok", "ok"]
    run("objcopy", "--add-section", f"pydata={tmp_path / 'packed'}", program)
    captured = [host(level, libc="glibc 2.36", libraries=()) for level in (V1, V3)]
    assert verdicts(program, captured) == ["fails", "ok"]


def test_a_package_names_the_files_that_it_installed(tree, tmp_path):
    rpm(tree, tmp_path / "x.rpm", "gzdio")
    root = tmp_path / "root"
    run("cp", "-a", tree, root)
    run("rpm", "--dbpath", root / "var/lib/rpm", "-i", "--justdb", "--nodeps", tmp_path / "x.rpm")
    lists = {
        "lib/apk/db/installed": "P:tool\nF:opt\nR:b.so\n",
        "opt/conda-meta/env-1.0-h0.json": '{"files": ["c.so"]}',
        "opt/p-1.0.dist-info/RECORD": "d.so,,\n",
    }
    for name in "bcd":
        run("cp", tree / "usr/lib/liba.so.1.0", write(root, lists) / f"opt/{name}.so")
    results = audited(root=root, hosts=HOSTS).results
    assert [result.package for result in results] == ["tool", "env", "p", "x", "x", "x"]


def test_a_path_has_a_limit(tmp_path):
    with pytest.raises(ArchflagsError, match="a path over the limit"):
        audited(wheel(tmp_path / "x.zip", {"a/" * 200 + "x": ""}))
