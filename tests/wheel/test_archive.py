import base64
import csv
import hashlib
import os
import zipfile

from archflags.wheel.archive import pack_wheel, unpack_wheel
from support import write
from support.wheels import METADATA

TEXTS = METADATA | {"z/a, b.txt": "comma", "demo-1.data/scripts/tool": "#!python\n"}


def packed(folder, names):
    write(folder, TEXTS)
    (folder / "demo-1.data/scripts/tool").chmod(0o700)
    pack_wheel({name: folder / name for name in names}, folder / "demo.whl")
    return folder / "demo.whl"


def test_record_covers_every_member_and_comes_last(tmp_path):
    with zipfile.ZipFile(packed(tmp_path, TEXTS)) as archive:
        *rows, own = csv.reader(archive.read("demo-1.dist-info/RECORD").decode().splitlines())
        assert [row[0] for row in (*rows, own)] == archive.namelist()
    assert own == ["demo-1.dist-info/RECORD", "", ""]
    for name, digest, size in rows:
        data = TEXTS[name].encode()
        expected = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
        assert (digest, int(size)) == (f"sha256={expected}", len(data))


def test_order_and_umask_leave_no_trace(tmp_path):
    first = packed(tmp_path / "first", TEXTS)
    before = os.umask(0o077)
    try:
        second = packed(tmp_path / "second", reversed(TEXTS))
    finally:
        os.umask(before)
    assert first.read_bytes() == second.read_bytes()


def test_unpacking_keeps_the_executable_bit_and_drops_record(tmp_path):
    files = unpack_wheel(packed(tmp_path, TEXTS), tmp_path / "out")
    assert files.keys() == TEXTS.keys()
    assert [n for n, path in files.items() if path.stat().st_mode & 1] == [
        "demo-1.data/scripts/tool"
    ]
