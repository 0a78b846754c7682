import sys

import cpuinfo
import pytest

from archflags.errors import ArchflagsError
from archflags.fleet.machine import this_host
from archflags.isa.levels import V2, V3

# As py-cpuinfo lists them on Windows: sorted, without `lm`, and with a false `3dnow`.
FLAGS = (
    "3dnow abm avx avx2 bmi1 bmi2 cx16 cx8 f16c fma fpu fxsr lahf_lm mmx movbe osxsave pni popcnt "
    "sse sse2 sse4_1 sse4_2 ssse3 vme xsave"
)


@pytest.fixture
def windows(monkeypatch):
    def host(flags, arch="AMD64"):
        info = {"arch_string_raw": arch, "brand_raw": "Some CPU", "flags": flags.split()}
        with monkeypatch.context() as patch:
            patch.setattr(sys, "platform", "win32")
            patch.setattr(cpuinfo, "get_cpu_info", lambda: info)
            return this_host()

    return host


def test_off_linux_py_cpuinfo_gives_the_cpu(windows):
    found = windows(FLAGS)
    assert (found.level, found.described, found.notes) == (V3, "Some CPU", ())
    assert "3dnow" not in found.features
    assert found.runtime.libraries is None


def test_avx_needs_the_systems_support(windows):
    assert windows(FLAGS.replace(" osxsave", "")).level == V2


def test_an_arm_machine_is_an_error(windows):
    with pytest.raises(ArchflagsError, match="aarch64"):
        windows("", "ARM64")


def test_the_real_py_cpuinfo_agrees_with_linux(monkeypatch):
    level = this_host().level
    monkeypatch.setattr(sys, "platform", "freebsd14")
    assert this_host().level == level
