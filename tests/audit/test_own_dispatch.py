"""What archflags builds for a fleet is ok for that fleet, and for no less."""

import pytest

from archflags.plan.resolve import load_plan
from archflags.runtime.guard import generate
from support import ROOT, archflags, fleet_file
from support.binaries import LOOP, V4, build, verdicts

KERNELS = ROOT / "benchmarks/audit/sources/plain.c"


@pytest.fixture(scope="module", params=[("core2", 0), ("nehalem", 1), ("haswell", 2)], ids=str)
def dispatched(request, tmp_path_factory):
    """An object, and how many levels lie below its baseline."""
    oldest, below = request.param
    folder = tmp_path_factory.mktemp("dispatched")
    fleet = fleet_file(folder, f"hosts: [{oldest}, znver3, icelake-server]")
    archflags("dispatch", fleet, KERNELS, "-o", folder / "kernels.o", "--", "-O3", "-fPIC")
    return folder / "kernels.o", below


@pytest.mark.parametrize("form", ["object", "library", "stripped", "static"])
def test_a_dispatched_object(dispatched, tmp_path, form):
    path, below = dispatched
    if form == "static":
        path = build(
            tmp_path / "program", (KERNELS.parent / "main.c").read_text(), path, "-static", "-s"
        )
    elif form != "object":
        path = build(tmp_path / "libx.so", "", path, *["-s"] * (form == "stripped"))
    found = verdicts(path)
    assert set(found[:below]) <= {"fails", "likely-fails"} and set(found[below:]) == {"ok"}


def test_native_code_beside_it(dispatched, tmp_path):
    library = build(tmp_path / "libx.so", LOOP, f"-march={V4}", dispatched[0], "-s")
    assert verdicts(library)[2:] == ["likely-fails", "ok"]


def test_a_guarded_program(tmp_path):
    guard = generate(load_plan(fleet_file(tmp_path, "hosts: [x86-64-v3]")))
    program = build(tmp_path / "program", guard + "int main() {}", "-s")
    assert verdicts(program) == ["fails", "fails", "ok", "ok"]
