import pytest

from archflags.isa.levels import Target
from archflags.launcher.environment import go_level
from support import need, qemu, run, write
from support.emulation import runs_on
from support.python_builds import CORE2, V3
from support.toolchains import emit

CGO = """package main
// #cgo CFLAGS: {flags}
// #ifndef __AVX2__
// #error the baseline did not arrive
// #endif
import "C"
func main() {{}}
"""


def go_build(folder, fleet, source, **options):
    need("go", "golang-go")
    write(folder, {"go.mod": "module main\ngo 1.18", "main.go": source})
    emit("go", fleet, folder / "go.sh")
    return run("sh", "-euc", ". ./go.sh; go build -o main", cwd=folder, **options)


def test_the_level_leaves_extras_out():
    targets = ("x86-64", "x86-64-v3+aes", "x86-64-v4")
    assert [go_level(Target.parse(name)) for name in targets] == ["v1", "v3", "v4"]


def test_it_beats_the_shells_level(tmp_path):
    go_build(tmp_path, CORE2, "package main\nfunc main() {}", env={"GOAMD64": "v3"})
    assert runs_on("core2duo", tmp_path / "main")


def test_a_higher_baseline_reaches_go_and_c(tmp_path):
    go_build(tmp_path, V3, CGO.format(flags="-msse4.2"))
    assert runs_on("Haswell", tmp_path / "main")
    assert "v3 microarchitecture" in qemu("core2duo", tmp_path / "main").stderr


@pytest.mark.parametrize("flag", ["-march=native", "-march=skylake-avx512", "-mavx512f"])
def test_a_cgo_line_that_a_host_cannot_run_is_refused(tmp_path, flag):
    result = go_build(tmp_path, V3, CGO.format(flags=flag), check=False)
    assert f"invalid flag in #cgo CFLAGS: {flag}" in result.stderr


def test_what_the_user_disallows_stays_refused(tmp_path):
    env = {"CGO_CFLAGS_DISALLOW": "-O3"}
    result = go_build(tmp_path, V3, CGO.format(flags="-O3"), env=env, check=False)
    assert "invalid flag in #cgo CFLAGS: -O3" in result.stderr
