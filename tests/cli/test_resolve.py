import json
import sys

import pytest

import archflags as api
from archflags.cli.main import COMMANDS
from support import EXAMPLES, archflags, fleet_file, need, run

EXAMPLE = EXAMPLES / "cmake/fleet.yaml"


def test_the_report_leads_with_the_answer_and_explains_it():
    report = archflags("resolve", EXAMPLE).stdout
    assert report.startswith("Build for x86-64\n  -march=x86-64 -mtune=generic\n")
    assert "legacy-vm cannot run x86-64-v2: no sse4.1, sse4.2, popcnt." in report
    assert "the rest would reach x86-64-v3" in report
    assert "would lift it to x86-64-v4" in " ".join(report.split())
    assert "\x1b" not in report


def test_json():
    plan = json.loads(archflags("resolve", EXAMPLE, "--format", "json").stdout)
    assert (plan["schema"], plan["level"]) == (1, "x86-64")
    assert {"cx16", "sahf", "sse3", "ssse3"} < set(plan["features"])
    assert plan["flags"] == ["-march=x86-64", "-mtune=generic"]
    assert plan["compilers"]["gcc"]["requires"] == ">=4.2"
    assert [(limit["host"], limit["missing"]) for limit in plan["limited_by"]] == [
        ("legacy-vm", ["popcnt", "sse4.1", "sse4.2"])
    ]
    assert [(tier["level"], tier["hosts"]) for tier in plan["tiers"]] == [
        ("x86-64-v4", ["intel-p800"]),
        ("x86-64-v4", ["skylake"]),
        ("x86-64-v3", ["hygon-p800"]),
        ("x86-64", ["legacy-vm"]),
    ]


def test_a_large_fleets_report_fits_a_screen(tmp_path):
    cpus = [
        "core2",
        "k8",
        "nocona",
        "amdfam10",
        "bonnell",
        "nehalem",
        "bdver2",
        "haswell",
        "znver2",
        "znver4",
        "knl",
    ]
    entries = "".join(f"- {{name: node-{n}, cpu: {cpus[n % len(cpus)]}}}\n" for n in range(3000))
    lines = archflags("resolve", fleet_file(tmp_path, f"hosts:\n{entries}")).stdout.splitlines()
    assert len(lines) <= 45
    assert max(len(line.replace(str(tmp_path), "")) for line in lines) <= 100


def test_bad_input_exits_2_without_a_traceback(tmp_path):
    result = archflags("resolve", tmp_path / "none.yaml", check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith(f"archflags: error: {tmp_path / 'none.yaml'}: cannot read it")


def test_flags_follow_cc(tmp_path):
    fleet = fleet_file(tmp_path, "hosts: [haswell]")
    line = archflags("flags", fleet, env={"CC": f"{need('gcc-11')} -m64"}).stdout
    assert line == "-march=x86-64-v3 -mtune=generic\n"
    assert archflags("flags", fleet, env={"CC": "no-such-cc"}, check=False).returncode == 2


def test_check_fails_on_a_stale_or_missing_file(tmp_path):
    emit = ("emit", "cmake", fleet_file(tmp_path, "hosts: [haswell]"), "-o", tmp_path / "a/b.cmake")
    assert archflags(*emit, "--check", check=False).returncode == 1
    archflags(*emit)
    archflags(*emit, "--check")
    written = emit[-1].read_text()
    fleet_file(tmp_path, "hosts: [core2]")
    assert archflags(*emit, "--check", check=False).returncode == 1
    assert emit[-1].read_text() == written


def test_emit_will_not_overwrite_the_fleet(tmp_path):
    fleet = fleet_file(tmp_path, "hosts: [haswell]")
    assert archflags("emit", "cmake", fleet, "-o", fleet, check=False).returncode == 2
    assert fleet.read_text() == "hosts: [haswell]"


def test_the_python_api():
    plan = api.resolve(str(EXAMPLE))
    assert isinstance(plan, api.Plan)
    assert (plan.level, "ssse3" in plan.features) == ("x86-64", True)
    assert plan.compile_args()[0] == "-march=x86-64"
    with pytest.raises(api.ArchflagsError, match="cannot read"):
        api.resolve("none.yaml")


@pytest.mark.parametrize("command", COMMANDS)
def test_help_gives_an_example(command):
    assert f"archflags {command}" in archflags(command, "--help").stdout.partition("Example")[2]


def test_resolve_imports_only_what_it_uses():
    imports = run(sys.executable, "-X", "importtime", "-m", "archflags", "resolve", EXAMPLE).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "yaml" in loaded
    assert not loaded & {"jinja2", "packaging", "cpuinfo", "numpy", "archflags.launcher"}
