from pathlib import Path

import pytest

from archflags.errors import ArchflagsError
from archflags.fleet.capture import parse_capture, read_capture
from archflags.isa.features import ALWAYS

# Users commit their captures, so this file must keep its meaning in every later release.
VERSION_1 = Path(__file__).parent / "data" / "probe-v1.txt"
TEXT = VERSION_1.read_text()


def host(text):
    return parse_capture(text.encode(), "probe-v1")


def test_a_stored_version_1_capture():
    found = read_capture(VERSION_1)
    assert found.features == ALWAYS | {"sse3", "ssse3", "cx16", "sahf"}
    assert (found.identity, found.virtual) == (("GenuineIntel", 6, 15), True)
    assert found.described == "Intel(R) Core(TM)2 Duo CPU T7700 @ 2.40GHz"
    assert (found.os, found.notes) == ("ubuntu-22.04", ())
    assert (found.runtime.libc, found.runtime.glibcxx) == ("glibc 2.35", "3.4.30")
    assert found.runtime.libraries == {
        *("ld-linux-x86-64.so.2", "libc.so.6", "libcuda.so.1"),
        *("libssl.so.3", "libstdc++.so.6", "libz.so"),
    }


@pytest.mark.parametrize(
    "text",
    [
        f"Welcome to node1!\nos: windows\n{TEXT}Connection to node1 closed.\n".replace(
            "\n", "\r\n"
        ),
        "".join(f"    {line}  \n" for line in TEXT.splitlines()),
        TEXT.replace("libraries:", "a later key: 1\nlibraries:"),
    ],
    ids=["ssh", "indented", "unknown-key"],
)
def test_what_surrounds_it_changes_nothing(text):
    assert host(text) == host(TEXT)


def test_a_part_of_the_libraries_is_no_list():
    found = host(TEXT[: TEXT.index("libssl")])
    assert found.runtime.libraries is None
    assert "cut short" in found.notes[0]


def test_a_newer_format_is_refused():
    with pytest.raises(ArchflagsError, match=r"version 2, and this archflags reads version 1"):
        host(TEXT.replace("capture: 1", "capture: 2"))


@pytest.mark.parametrize("first", [TEXT, TEXT[: TEXT.index("libssl")]], ids=["whole", "cut"])
def test_two_hosts_in_one_file_are_refused(first):
    with pytest.raises(ArchflagsError, match="more than one"):
        host(first + TEXT)


def test_symbol_versions_are_read_from_a_whole_capture_however_it_was_wrapped():
    lines = "versions: libgomp.so.1 GOMP_1.0\nOMP_5.1\nversions: libz.so.1 ZLIB_1.2.0\nlater: 1\n"
    text = TEXT.replace("libraries:", f"{lines}libraries:")
    assert dict(host(text).runtime.versions) == {
        "libgomp.so.1": {"GOMP_1.0", "OMP_5.1"},
        "libz.so.1": {"ZLIB_1.2.0"},
    }
    assert host(text[:-30]).runtime.versions == ()
