import pytest

from support import need, run, write
from support.emulation import runs_on
from support.python_builds import CORE2, V3
from support.toolchains import PROGRAM, emit

BUILD = """
project('p', 'c')
add_project_arguments('-O3', '-march=native', language: 'c')
executable('main', 'main.c')
"""


@pytest.fixture
def project(tmp_path):
    return write(tmp_path / "my project", {"meson.build": BUILD, "main.c": PROGRAM})


def built(project, *options):
    run("meson", "setup", "build", *options, cwd=project)
    run("ninja", "-C", project / "build")
    return project / "build/main"


def test_the_plain_build_dies(project):
    assert not runs_on("core2duo", built(project))


def test_it_replaces_native_and_notices_when_the_file_changes(project):
    emit("meson", V3, project / "native.ini")
    program = built(project, "--native-file", "native.ini")
    assert (runs_on("Haswell", program), runs_on("core2duo", program)) == (True, False)
    assert "no work to do" in run("ninja", "-C", project / "build").stdout

    emit("meson", CORE2, project / "native.ini")
    stale = run("ninja", "-C", project / "build", check=False)
    assert stale.returncode != 0
    assert "meson setup --wipe" in stale.stdout
    assert runs_on("core2duo", built(project, "--wipe"))


def test_another_compiler_in_a_checkout_with_crlf(project):
    file = emit("meson", CORE2, project / "fleet.meson")
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    write(project, {"clang.ini": f"[constants]\nc_compiler = ['{need('clang-14')}']"})
    program = built(project, "--native-file", file, "--native-file", "clang.ini")
    assert b"clang version 14" in program.read_bytes()
    assert runs_on("core2duo", program)


def test_rust_obeys_too(tmp_path):
    need("rustc")
    build = "project('p', 'rust')\nexecutable('main', 'main.rs', rust_args: '-Ctarget-cpu=native')"
    main = 'fn main() { assert!(!cfg!(target_feature = "avx")); }'
    write(tmp_path, {"meson.build": build, "main.rs": main})
    file = emit("meson", CORE2, tmp_path / "native.ini")
    assert runs_on("core2duo", built(tmp_path, "--native-file", file))
