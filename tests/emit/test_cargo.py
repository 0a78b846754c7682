import pytest

from archflags.isa.levels import LEVELS, Target
from archflags.launcher.rust import rust_flags, rust_limits
from support import need, run, write
from support.emulation import runs_on
from support.plans import plan_of
from support.python_builds import CORE2, V3
from support.toolchains import emit

MAIN = """
fn main() {
    let data = vec![3u32; 200 + std::env::args().count()];
    assert!(std::hint::black_box(&data).iter().map(|x| x * x).sum::<u32>() > 0);
}
"""
MANIFEST = '[package]\nname = "main"\nversion = "1.0.0"\nedition = "2021"'


def built(folder, config, *options):
    write(folder, {"Cargo.toml": MANIFEST, "src/main.rs": MAIN, ".cargo/config.toml": config})
    run(need("cargo"), "build", "--offline", "--release", *options, cwd=folder)
    return folder / "target/release/main"


def enabled(flags):
    output = run(need("rustc"), "--print", "cfg", *flags).stdout
    return {line.split('"')[1] for line in output.split() if line.startswith("target_feature")}


@pytest.mark.parametrize(
    "section", ["build", "target.x86_64-unknown-linux-gnu", "target.'cfg(unix)'"]
)
def test_it_beats_the_projects_native_flag(tmp_path, section):
    config = f'[{section}]\nrustflags = ["-Ctarget-cpu=native"]'
    assert not runs_on("core2duo", built(tmp_path, config))
    file = emit("cargo", CORE2, tmp_path / "fleet.toml")
    assert runs_on("core2duo", built(tmp_path, config, "--config", file))


def test_as_the_projects_configuration_it_raises_the_level(tmp_path):
    program = built(tmp_path, emit("cargo", V3, tmp_path / "fleet.toml").read_text())
    assert (runs_on("Haswell", program), runs_on("core2duo", program)) == (True, False)


def test_extras_go_by_rusts_names():
    flags = rust_flags(Target.parse("x86-64+cx16+bmi+pclmul+rdrnd+clwb"))
    assert enabled(flags) - enabled([]) == {"cmpxchg16b", "bmi1", "pclmulqdq", "rdrand"}


@pytest.mark.parametrize("level", LEVELS)
def test_the_limits_leave_the_level_and_no_more_of_a_newer_cpu(tmp_path, level):
    plan = plan_of(tmp_path, f"hosts: [{level}]")
    limited = enabled(["-Ctarget-cpu=icelake-server", *rust_limits(plan)])
    assert limited == enabled(rust_flags(plan.baseline))
