import platform
import re
from pathlib import Path

import pytest

from archflags.catalog.systems import find_system, origin_of, system_named
from archflags.errors import ArchflagsError
from archflags.isa.levels import LEVELS
from archflags.text import parse_version


@pytest.mark.parametrize(
    ("text", "name", "level"),
    [
        ("ubuntu-22.04", "ubuntu-22.04", "x86-64"),
        ("Ubuntu 22.04.3 LTS", "ubuntu-22.04", "x86-64"),
        ("ubuntu:20.04", "ubuntu-20.04", "x86-64"),
        ("jammy", "ubuntu-22.04", "x86-64"),
        ("debian-bookworm", "debian-12", "x86-64"),
        ("Debian GNU/Linux 12 (bookworm)", "debian-12", "x86-64"),
        ("Red Hat Enterprise Linux 9.4 (Plow)", "rhel-9", "x86-64-v2"),
        ("rhel10", "rhel-10", "x86-64-v3"),
        ("rocky-8.10", "rocky-8", "x86-64"),
        ("CentOS Stream 9", "centos-9", "x86-64-v2"),
        ("Oracle Linux Server 8.9", "ol-8", "x86-64"),
        ("almalinux-10.0", "almalinux-10", "x86-64-v2"),
        ("Amazon Linux 2", "amzn-2", "x86-64"),
        ("al2023", "amzn-2023", "x86-64-v2"),
        ("alpine-3.19.1", "alpine-3.19", "x86-64"),
        ("openEuler 22.03 (LTS-SP3)", "openeuler-22.03", "x86-64"),
        ("Kylin Linux Advanced Server V10 (Sword)", "kylin-10", "x86-64"),
        ("kylin-V10", "kylin-10", "x86-64"),
        ("Fedora Linux 40 (Server Edition)", "fedora-40", "x86-64"),
        ("opensuse-leap-15.5", "opensuse-15.5", "x86-64"),
        ("openSUSE Leap 16.0", "opensuse-16.0", "x86-64-v2"),
        ("SUSE Linux Enterprise Server 15 SP5", "sles-15.5", "x86-64"),
        ("Anolis OS 8.8", "anolis-8", "x86-64"),
        ("anolis-23.1", "anolis-23", "x86-64"),
    ],
)
def test_spellings(text, name, level):
    assert system_named(text)[:2] == (name, level)


@pytest.mark.parametrize("text", ["", "ubuntu", "ubuntu-22", "rhel-99", "alpine-3", "windows 11"])
def test_a_release_is_never_guessed(text):
    assert find_system(text) is None


def test_an_unknown_name_gets_suggestions():
    with pytest.raises(ArchflagsError, match=r"Did you mean ubuntu-22\.04"):
        system_named("ubunto-22.04")


def test_the_row_for_this_machine_matches_it():
    release = platform.freedesktop_os_release()
    system = find_system(f"{release['ID']}-{release.get('VERSION_ID')}")
    library = Path("/usr/lib/x86_64-linux-gnu/libstdc++.so.6")
    if system is None or not library.exists():
        pytest.skip("needs a release of Debian or Ubuntu that the catalog has")
    versions = re.findall(r"GLIBCXX_3[.\d]+", library.read_text("latin-1"))
    assert system.level in LEVELS
    assert system.libc_version.first == parse_version(platform.libc_ver()[1])
    assert system.glibcxx.first == max(map(parse_version, versions))
    for name in ("libgcc_s.so.1", "libgomp.so.1", "libgfortran.so.5", "libstdc++.so.6"):
        text = library.with_name(name).read_text("latin-1")
        for version in re.findall(r"\0((?:GCC|G?OMP|G?OACC|GFORTRAN|CXXABI)_[\d.]+)(?=\0)", text):
            assert origin_of(version).version <= system.glibcxx.first, version
