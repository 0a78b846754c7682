"""What users made with the first release still works, and so do the commands of its manual."""

import json
import shutil
import sys

import pytest

from support import ROOT, archflags, need, qemu, run, write
from support.manual import pages_of, run_examples, scripts_of

RELEASE = "7404618"
FLEET = """hosts:
  - {name: old, cpu: Xeon Gold 5320, guest: core2duo, os: "debian:12", count: 2}
  - Hygon C86 7285
  - instance: aws/c5.large
  - capture: captures/*.txt
build: {keep: ["*_avx2.c"], drop: ["vendor/*"]}
"""


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    if run(need("git"), "cat-file", "-e", RELEASE, cwd=ROOT, check=False).returncode:
        pytest.skip("this copy of the project has no history")
    run("sh", "-ec", f'git archive {RELEASE} | tar -xC "$0"', folder, cwd=ROOT)
    assert released(folder, "--version").stdout == "archflags 0.1.0\n"
    return folder


def released(release, *arguments, **options):
    return archflags(*arguments, env={"PYTHONPATH": release / "src"}, **options)


def example(release, name, tmp_path):
    return shutil.copytree(release / "examples" / name, tmp_path / name)


def test_fleet_files_and_captures(release, tmp_path):
    write(tmp_path, {"fleet.yaml": FLEET, "captures/a.txt": released(release, "probe").stdout})
    for fleet in (tmp_path / "fleet.yaml", *release.glob("examples/*/fleet.yaml")):
        command = ("resolve", fleet, "--format", "json")
        then, now = (
            json.loads(done.stdout) for done in (released(release, *command), archflags(*command))
        )
        assert now["baseline"] == then["baseline"]
        for old, new in zip(then["hosts"], now["hosts"], strict=True):
            assert set(old.pop("features")) <= set(new["features"])
            assert old.items() <= new.items()


def test_an_emitted_module_calls_this_release(release, tmp_path):
    project = example(release, "dispatch", tmp_path)
    released(release, "emit", "cmake", "fleet.yaml", "-o", "old.cmake", cwd=project)
    text = (project / "CMakeLists.txt").read_text()
    text = text.replace("include(ArchFlags)", "").replace(
        "archflags_apply(FLEET fleet.yaml)", "include(old.cmake)"
    )
    assert "old.cmake" in text
    write(project, {"CMakeLists.txt": text})
    run("cmake", "-GNinja", "-Bbuild", f"-DARCHFLAGS_PYTHON={sys.executable}", cwd=project)
    run("cmake", "--build", "build", cwd=project)
    assert qemu("core2duo", project / "build/nearest").returncode == 0
    assert "ymm" in run("objdump", "-d", project / "build/nearest").stdout
    archflags("emit", "cmake", "fleet.yaml", "-o", "old.cmake", cwd=project)


def test_an_emitted_environment_under_exec(release, tmp_path):
    source = "int main(int n, char **w) { return __builtin_popcount(n) - 1; }"
    write(tmp_path, {"fleet.yaml": "hosts: [core2]", "a.c": source})
    released(release, "emit", "env", "fleet.yaml", "-o", "old.sh", cwd=tmp_path)
    script = ". ./old.sh; cc -march=native a.c"
    for prefix in ((), ("archflags", "exec", "fleet.yaml", "--")):
        run(*prefix, "sh", "-ec", script, cwd=tmp_path)
        assert qemu("core2duo", tmp_path / "a.out").returncode == 0


def test_a_fleet_wheel(release, tmp_path):
    project = example(release, "wheel", tmp_path)
    write(project, {"fleet.yaml": "hosts: [core2, haswell]"})
    released(release, "wheel", "fleet.yaml", ".", "--no-isolation", cwd=project)
    [wheel] = project.glob("dist/*.whl")
    archflags("audit", "--strict", "fleet.yaml", wheel, cwd=project)
    run(sys.executable, "-m", "pip", "install", "-q", "--target", tmp_path / "site", wheel)
    check = (sys.executable, "-c", "import nearest")
    need("qemu-x86_64", "qemu-user")
    env = {"PYTHONPATH": tmp_path / "site"}
    report = archflags("verify", "fleet.yaml", "--", *check, cwd=project, env=env).stdout
    assert report.count("passed") == 2


def test_the_commands_of_its_manual(release, tmp_path):
    for page in pages_of(release):
        today = ROOT / page.relative_to(release)
        # tests/test_docs.py runs the pages that still have all their old commands.
        if not today.exists() or not set(scripts_of(page)) <= set(scripts_of(today)):
            run_examples(page, release / "examples", tmp_path / page.stem)
