import shutil
import sys
import tarfile

import pytest

from support import need, run, write
from support.python_builds import (
    TABLE,
    announcements,
    build,
    call_backend,
    edit,
    example,
    runs_on_core2,
    unpacked_wheel,
)

BACKEND = "archflags.backend"


@pytest.fixture
def project(tmp_path):
    return example("meson-python", tmp_path)


def test_meson_python_obeys_once_the_folder_of_a_native_build_is_gone(project):
    (project / "dist").mkdir()

    def works(backend):
        code = f"import {backend} as b; b.build_wheel('dist', {{'build-dir': 'build'}})"
        run(sys.executable, "-c", code, cwd=project)
        return runs_on_core2(unpacked_wheel(project))

    edit(project / "pyproject.toml", "[tool.archflags]", "[tool.other]")
    assert not works("mesonpy")
    edit(project / "pyproject.toml", "[tool.other]", "[tool.archflags]")
    with pytest.raises(AssertionError, match="earlier build"):
        works(BACKEND)
    shutil.rmtree(project / "build")
    assert works(BACKEND)


def test_a_fleet_that_git_does_not_know_gets_into_the_sdist(project):
    git = (need("git"), "-C", project, "-c", "user.name=a", "-c", "user.email=a@example.com")
    run(*git, "init")
    run(*git, "add", "checksum.c", "meson.build", "pyproject.toml")
    run(*git, "commit", "-m", "Start")
    assert len(announcements(build(project))) == 1
    with tarfile.open(project / "dist/checksum-1.0.tar.gz") as sdist:
        assert "checksum-1.0/fleet.yaml" in sdist.getnames()
    assert runs_on_core2(unpacked_wheel(project))


def test_scikit_build_core_without_entry_points(tmp_path):
    project = example("scikit-build-core", tmp_path)
    edit(project / "pyproject.toml", TABLE, f'{TABLE}backend = "scikit_build_core.build"\n')
    call_backend(project, BACKEND, "build_wheel", "dist", env={"SKBUILD_NO_ENTRYPOINT_CONFIG": 1})
    assert runs_on_core2(unpacked_wheel(project))


def test_it_has_the_wrapped_backends_hooks_and_no_others(project):
    write(project, {"own.py": "class backend:\n  def build_wheel(folder): return folder"})
    edit(project / "pyproject.toml", "mesonpy", "own:backend")
    code = f"import {BACKEND} as b; print(b.build_wheel('x'), hasattr(b, 'build_editable'))"
    assert run(sys.executable, "-c", code, cwd=project).stdout == "x False\n"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "needs the name of the backend"),
        (f'backend = "{BACKEND}"', "needs the name of the backend"),
        ('backend = "meson-python"', "pyproject.toml:12: cannot load the backend"),
        ('backend = "absent"', "build-system.requires"),
    ],
)
def test_a_bad_backend_is_an_error(project, line, words):
    edit(project / "pyproject.toml", 'backend = "mesonpy"', line)
    result = call_backend(project, BACKEND, "build_wheel", "dist", check=False)
    assert (result.returncode, words in result.stderr) == (2, True), result.stderr
