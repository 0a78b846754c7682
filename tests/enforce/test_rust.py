import pytest

from archflags.build.rust import rust_switches
from archflags.build.shims import build_environment
from archflags.errors import ArchflagsError
from support import write
from support.launching import HASWELL
from support.plans import plan_of


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return plan_of(tmp_path, HASWELL)


def test_native_leaves_rustflags(plan):
    given = {"RUSTFLAGS": "-C target-cpu=native -g -Ctarget-feature=+fma,+crt-static"}
    flags = "-g -Ctarget-feature=+fma,+crt-static -Ctarget-cpu=x86-64-v3"
    assert rust_switches(plan, None, given)["RUSTFLAGS"] == flags


def test_a_feature_that_a_host_lacks_is_refused(plan):
    with pytest.raises(ArchflagsError, match=r"avx512f.*mid"):
        rust_switches(plan, None, {"RUSTFLAGS": "-C target-feature=+avx512f"})


def test_cargos_own_flags_are_taken_over(plan, tmp_path):
    config = """
    build.rustflags = "--cfg shadowed"
    target.'cfg(all(unix, not(target_os = "macos")))'.rustflags = ["--cfg", "a b"]
    target.'cfg(any(windows, target_arch = "aarch64"))'.rustflags = ["--cfg", "other"]
    """
    write(tmp_path, {".cargo/config.toml": config})
    flags = rust_switches(plan, None, {})["CARGO_ENCODED_RUSTFLAGS"]
    assert flags.split("\x1f") == ["--cfg", "a b", "-Ctarget-cpu=x86-64-v3"]


def test_a_cross_build_gets_no_x86_defaults(plan):
    command = ["cargo", "build", "--target", "aarch64-unknown-linux-gnu"]
    assert not {"RUSTFLAGS", "CC"} & build_environment(plan, command=command).keys()
