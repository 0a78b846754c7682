"""The emulated CPU is the host's."""

import struct

from archflags.fleet.load import load_fleet
from archflags.isa.features import FEATURES, find_feature
from support import fleet_file, need
from support.emulation import passes, verify

LEAVES = sorted({(0, 0)} | {feature.cpuid[:2] for feature in FEATURES.values()})
FLEET = """
hosts:
  - x86-64
  - core2
  - bdver2
  - znver4
  - sapphirerapids
  - Hygon C86 7285
  - {name: masked, cpu: haswell, without: [fma, bmi2]}
  - {name: "odd, name", flags: fpu sse2 pni popcnt aes}
"""


def test_cpuid_shows_each_hosts_features_and_identity(tmp_path, subject):
    fleet = fleet_file(tmp_path, FLEET)
    results = verify(fleet, subject, *(f"cpuid={leaf:x}.{subleaf}" for leaf, subleaf in LEAVES))
    for host in load_fleet(fleet).hosts:
        result = results[host.name]
        leaves = {
            leaf: dict(zip(("eax", "ebx", "ecx", "edx"), map(int, line.split()), strict=True))
            for leaf, line in zip(LEAVES, result["output"].splitlines(), strict=True)
        }
        shown = {
            name
            for name, feature in FEATURES.items()
            if leaves[feature.cpuid[:2]][feature.cpuid.register] >> feature.cpuid.bit & 1
        }
        assert shown == host.features - set(result["not_emulated"]), host.name
        assert not {"avx2", "fma", "aes", "sse4.2"} & set(result["not_emulated"])

        vendor = struct.pack("3I", *(leaves[0, 0][name] for name in ("ebx", "edx", "ecx")))
        signature = leaves[1, 0]["eax"]
        family = (signature >> 8 & 15) + (signature >> 20 & 255)
        model = signature >> 4 & 15 | signature >> 12 & 0xF0
        for seen, known in zip((vendor.decode(), family, model), host.identity, strict=True):
            assert known in (None, seen), host.name
    assert results["Hygon C86 7285"]["cpu"]["vendor"] == "HygonGenuine"


def test_proc_cpuinfo_and_lscpu_show_the_host(tmp_path):
    script = f"grep -m1 ^flags /proc/cpuinfo; LC_ALL=C {need('lscpu', 'util-linux')} | grep ^Flags"
    fleet = fleet_file(tmp_path, "hosts: [core2]")
    cpuinfo, lscpu = passes(fleet, "sh", "-c", script)["core2"].splitlines()
    for line in (cpuinfo, lscpu):
        assert set(map(find_feature, line.split())) - {None} == load_fleet(fleet).hosts[0].features


def test_many_hosts_of_five_kinds_mean_five_runs(tmp_path):
    kinds = ["core2", "nehalem", "haswell", "znver2", "icelake-server"]
    hosts = [{"name": f"host{number}", "cpu": kinds[number % 5]} for number in range(10_000)]
    assert len(passes(hosts, "sh", "-c", "echo run >> runs", cwd=tmp_path)) == 10_000
    assert (tmp_path / "runs").read_text() == "run\n" * 5


def test_an_inherited_forcing_variable_is_dropped_and_one_in_the_command_is_named():
    inherited = {"OPENBLAS_CORETYPE": "Haswell", "GODEBUG": "gctrace=1"}
    script = 'echo "[$OPENBLAS_CORETYPE] $GODEBUG"; MKL_CBWR=AVX2 /bin/true'
    result = verify(["core2"], "sh", "-c", script, env=inherited)["core2"]
    assert result["output"] == "[] gctrace=1\n"
    assert result["forced_variables"] == ["MKL_CBWR=AVX2"]
    assert "MKL_CBWR=AVX2" in result["reasons"][0]
