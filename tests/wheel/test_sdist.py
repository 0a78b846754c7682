import io
import shutil
import tarfile
import zipfile

import pytest

from archflags.errors import ArchflagsError
from archflags.wheel.sdist import unpack_sdist
from support import write


def tarball(path, *entries):
    """Each entry is a name, or a name and the target of its link."""
    with tarfile.open(path, "w:gz") as archive:
        for name, *target in entries:
            entry = tarfile.TarInfo(name)
            if target:
                entry.type, entry.linkname = tarfile.SYMTYPE, target[0]
            archive.addfile(entry, io.BytesIO())
    return path


@pytest.mark.parametrize("kind", ["gztar", "zip"])
def test_the_project_is_the_folder_inside(tmp_path, kind):
    write(tmp_path / "in", {"demo-1/setup.py": "pass", "demo-1/configure": ""})
    (tmp_path / "in/demo-1/configure").chmod(0o755)
    sdist = tmp_path / shutil.make_archive(tmp_path / "demo-1", kind, tmp_path / "in")
    project = unpack_sdist(sdist, tmp_path / "out")
    assert project == tmp_path / "out/demo-1"
    assert (project / "setup.py").read_text() == "pass"
    assert (project / "configure").stat().st_mode & 0o100


def test_links_inside_are_kept(tmp_path):
    sdist = tarball(tmp_path / "a.tar.gz", ["p/src/README", "../README"], ["p/README"])
    assert (unpack_sdist(sdist, tmp_path / "out") / "src/README").is_file()


@pytest.mark.parametrize(
    "entries",
    [
        [["../escaped"]],
        [["{tmp}/escaped"]],
        [["p/link", "../.."]],
        [["p/link", "{tmp}"], ["p/link/escaped"]],
        [["p/up", ".."], ["p/link", "up/.."]],
    ],
)
def test_nothing_lands_or_points_outside(tmp_path, entries):
    entries = [[word.format(tmp=tmp_path) for word in entry] for entry in entries]
    with pytest.raises(ArchflagsError, match=r"a\.tar\.gz"):
        unpack_sdist(tarball(tmp_path / "a.tar.gz", *entries), tmp_path / "out")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.tar.gz", "out"]


def test_a_huge_member_is_refused_before_it_is_written(tmp_path):
    entry = tarfile.TarInfo("p/huge")
    entry.size = 1 << 40
    (tmp_path / "a.tar").write_bytes(entry.tobuf())
    with pytest.raises(ArchflagsError, match="limit of 16 GiB"):
        unpack_sdist(tmp_path / "a.tar", tmp_path / "out")


@pytest.mark.parametrize(
    ("name", "cause"),
    [("a.whl", "is a wheel"), ("setup.py", "not an sdist"), ("a.zip", "cannot unpack")],
)
def test_other_files_are_refused(tmp_path, name, cause):
    with pytest.raises(ArchflagsError, match=cause):
        unpack_sdist(write(tmp_path, {name: "text"}) / name, tmp_path / "out")


def test_a_download_that_was_cut_short_is_refused(tmp_path):
    sdist = tarball(tmp_path / "a.tar.gz", *([f"p/{number}"] for number in range(200)))
    sdist.write_bytes(sdist.read_bytes()[:600])
    with pytest.raises(ArchflagsError, match="cannot unpack"):
        unpack_sdist(sdist, tmp_path / "out")


def test_a_zip_that_is_damaged_anywhere_unpacks_or_gets_a_message(tmp_path):
    whole = io.BytesIO()
    with zipfile.ZipFile(whole, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("démo-1/setup.py", "print('hello')\n" * 9)
    data, sdist, refused = whole.getvalue(), tmp_path / "demo-1.zip", 0
    for place in range(len(data)):
        for bits in (0x01, 0xFF):
            sdist.write_bytes(data[:place] + bytes([data[place] ^ bits]) + data[place + 1 :])
            try:
                unpack_sdist(sdist, tmp_path / f"{place}-{bits}")
            except ArchflagsError:
                refused += 1
    assert refused > len(data) // 2
