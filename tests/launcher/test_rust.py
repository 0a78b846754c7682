"""rustc under the launcher, wherever Cargo finds the project's flags."""

from pathlib import Path

import pytest

from support import archflags, fleet_file, need, run, write
from support.launching import CORE2, HASWELL
from support.toolchains import emit

MAIN = """fn main() {
    let zero = std::hint::black_box(2.0f32) * std::hint::black_box(0.0);
    println!("{} {}", cfg!(own) && zero == 0.0, cfg!(target_feature = "avx2"));
}"""
MANIFEST = '[package]\nname = "p"\nversion = "0.1.0"\nedition = "2021"\n'
NATIVE = '["-C", "target-cpu=native", "--cfg", "own"]'
RUN = "cargo run -q --offline"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    need("cargo")
    files = {"src/main.rs": MAIN, "Cargo.toml": MANIFEST, "fleet.yaml": CORE2}
    monkeypatch.chdir(write(tmp_path, files))
    return tmp_path


def under_exec(script, **options):
    return archflags("exec", "fleet.yaml", "--", "sh", "-ec", script, **options)


def under_env(script, **options):
    emit("env", Path("fleet.yaml").read_text(), Path("env.sh").absolute())
    return run("sh", "-ec", f". ./env.sh; {script}", **options)


@pytest.mark.parametrize("under", [under_exec, under_env])
@pytest.mark.parametrize(
    "script",
    [
        f"RUSTFLAGS='-C target-cpu=native --cfg own' {RUN}",
        f"{RUN} --config 'build.rustflags={NATIVE}'",
        "rustc -Ctarget-cpu=native --cfg own src/main.rs && ./main",
    ],
)
def test_native_gives_way_and_other_flags_stay(under, script):
    assert under(script).stdout == "true false\n"


def test_cargo_rebuilds_for_another_fleet(project):
    write(project, {".cargo/config.toml": f"[build]\nrustflags = {NATIVE}\n"})
    assert run(*RUN.split()).stdout == "true true\n"
    for fleet, output in ((CORE2, "true false\n"), (HASWELL, "true true\n")):
        fleet_file(project, fleet)
        assert under_exec(RUN).stdout == output


@pytest.mark.parametrize("under", [under_exec, under_env])
def test_a_feature_that_a_host_lacks_is_refused_unless_dropped(project, under):
    flags = {"RUSTFLAGS": "-Ctarget-feature=+ssse3,+avx2"}
    refused = under(RUN, env=flags, check=False)
    assert refused.returncode
    assert "+avx2 needs avx2, which old-vm lacks" in refused.stderr
    fleet_file(project, CORE2 + "build: {drop: ['*']}")
    assert under(RUN, env=flags).stdout == "false false\n"


def test_another_target_is_left_alone(project):
    fleet_file(project, HASWELL)
    done = under_exec("rustc --target aarch64-unknown-linux-gnu --print cfg")
    assert 'target_feature="neon"' in done.stdout
    assert "not a recognized" not in done.stderr
