"""Which tier ran, and what happens when it is not the one that the host will pick."""

import sys

import pytest

from support import archflags, builder_has, fleet_file, run, write
from support.dispatching import dispatch, link
from support.emulation import verify
from support.trees import tree_of
from support.wheels import Site, fused, module

# qemu 7.2 has neither: the first is on any recent machine, and the second on none.
HERE, NOWHERE = "x86-64-v3+xsavec", "x86-64-v3+xop"
FLEET = f"""
hosts:
  - {{name: old, cpu: core2}}
  - {{name: plain, cpu: haswell}}
  - {{name: here, cpu: skylake}}
  - {{name: nowhere, cpu: bdver4}}
dispatch: {{tiers: [x86-64-v3, {HERE}, {NOWHERE}]}}
"""
SOURCE = """
int status(int count) {
#if defined __XSAVEC__
  return count > 1;
#elif defined __AVX2__
  return count > 9;
#endif
  return 0;
}
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    main = "int status(int); int main(int count, char **words) { return status(count); }"
    folder = write(tmp_path_factory.mktemp("tiers"), {"kernel.c": SOURCE, "main.c": main})
    dispatch(folder, "kernel.c", fleet=FLEET)
    return link(folder, "main.c", "out.o")


def tiers(results):
    return {name: (own["tiers_run"], own["tiers_not_tested"]) for name, own in results.items()}


def test_each_host_has_its_tier_or_is_told_so(program):
    results = verify(program.with_name("fleet.yaml"), "sh", "-c", program)
    assert {result["outcome"] for result in results.values()} == {"passed"}
    found = tiers(results)
    assert (found["old"], found["plain"]) == ((["x86-64"], []), (["x86-64-v3"], []))
    assert found["here"][0][0] == HERE and not found["here"][1]
    assert found["nowhere"][0] == ["x86-64-v3"] and "xop" in found["nowhere"][1][0]
    assert not results["here"]["forced_variables"]


def test_a_failure_of_the_hosts_own_tier_is_found(program):
    assert builder_has("xsavec")
    results = verify(program.with_name("fleet.yaml"), program, "fail")
    assert (results["plain"]["outcome"], results["here"]["outcome"]) == ("passed", "failed")


def test_strict(program, tmp_path):
    def attempt(hosts, *command):
        fleet = fleet_file(tmp_path, f"hosts: [{hosts}]")
        return archflags(
            "verify", fleet, "--strict", "--", *command, program, check=False, input=""
        )

    result = attempt("bdver4")
    assert result.returncode == 1 and "not-tested" in result.stdout
    assert "xop, which was not tested" in result.stdout
    assert attempt("core2, skylake").returncode == 0
    assert attempt("bdver4", "env", "ARCHFLAGS_TIER=x86-64-v3").returncode == 0


def test_any_program_shows_its_tier(program):
    settings = {"ARCHFLAGS_SHOW_TIER": 1, "ARCHFLAGS_TIER": "x86-64-v3"}
    assert run(program, env=settings).stderr == "archflags: running tier x86-64-v3\n"
    assert run(program, env={"ARCHFLAGS_SHOW_TIER": 0}).stderr == ""


@pytest.mark.parametrize(("native", "tier"), [("/sh", "x86-64"), ("/program", "x86-64-v3")])
def test_a_command_on_our_own_streams_with_some_programs_native(program, native, tier):
    script = f"""
import math, os
from archflags.fleet.load import load_fleet
from archflags.verify.cpu import EmulatedCpu
from archflags.verify.launch import Command
from archflags.verify.parallel import in_processes
from archflags.verify.qemu import find_qemu
from archflags.verify.runs import run_emulated
from pathlib import Path
qemu = find_qemu()
cpu = EmulatedCpu.of(load_fleet(Path("fleet.yaml")).hosts[0], qemu.features)
command = Command(["sh", "-c", "cat; ./program"], os.environ, math.inf, inherits_streams=True,
                  runs_natively=lambda path: path.endswith({native!r}))
in_processes([lambda: run_emulated(cpu, command, qemu)], 1)
"""
    settings = {"ARCHFLAGS_SHOW_TIER": 1, "ARCHFLAGS_TIER": "x86-64-v3"}
    result = run(sys.executable, "-c", script, cwd=program.parent, input="typed", env=settings)
    assert (result.stdout, result.stderr) == ("typed", f"archflags: running tier {tier}\n")


def test_the_selectors_of_a_tree_and_of_a_wheel_say_their_tier(tmp_path):
    fleet = f"hosts: [core2, skylake]\ndispatch: {{tiers: [x86-64-v3, {HERE}]}}"
    files = {"main.c": SOURCE + "int main(int count, char **words) { return status(count); }"}
    tree = tree_of(tmp_path, files, "cc main.c -o $DESTDIR/app", fleet=fleet)
    expected = {"core2": (["x86-64"], []), "skylake": ([HERE, "x86-64-v3"], [])}
    assert tiers(verify(tmp_path / "fleet.yaml", tree / "app")) == expected

    script = "$SO $S/demo.c -o demo$EXT"
    built = (HERE, "x86-64-v3", "x86-64")
    site = Site(fused(tmp_path / "wheel", {"demo.c": module("demo")}, script, tiers=built))
    importing = sys.executable, "-S", "-c", "import demo"
    assert tiers(verify(tmp_path / "fleet.yaml", *importing, cwd=site.folder)) == expected
