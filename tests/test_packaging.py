"""archflags' own packages, and isolated builds that install them. The latter use the index."""

import re
import shutil
import sys
import zipfile

import pytest

from support import ROOT, need, run
from support.python_builds import announcements, edit, example, runs_on_core2, unpacked_wheel

PLACEHOLDER = "git+https://example.com/archflags.git"


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    for name in ("src", "templates"):
        junk = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=junk)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = (need("git"), "-C", folder, "-c", "user.name=a", "-c", "user.email=a@example.com")
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "commit", "-m", "Copy")
    return folder


def built_wheel(checkout, folder, *options):
    run(sys.executable, "-m", "build", "-n", "-x", *options, "-o", folder, checkout)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def wheel(checkout, tmp_path_factory):
    return built_wheel(checkout, tmp_path_factory.mktemp("dist"), "--wheel")


def contents(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name for name in archive.namelist() if ".dist-info/" not in name}


def test_wheels_hold_every_source_template_and_data_file(checkout, wheel, tmp_path):
    homes = {"src": "", "templates": "archflags/templates/"}
    files = {
        home + path.relative_to(checkout / folder).as_posix()
        for folder, home in homes.items()
        for path in (checkout / folder).rglob("*")
        if path.is_file()
    }
    assert not any(path.is_symlink() for path in checkout.rglob("*"))
    assert {"archflags/templates/cmake/ArchFlags.cmake", "archflags_startup.pth"} <= files
    assert contents(wheel) == files
    assert contents(built_wheel(checkout, tmp_path)) == files


def test_uv_builds_in_isolation_with_archflags_from_a_git_url(checkout, tmp_path):
    project = example("scikit-build-core", tmp_path)
    edit(project / "pyproject.toml", PLACEHOLDER, f"git+{checkout.as_uri()}")
    edit(project / "CMakeLists.txt", "find_package", "include(ArchFlags)\nfind_package")
    result = run(need("uv"), "build", "-p", sys.executable, project)
    assert len(announcements(result)) == 1
    assert runs_on_core2(unpacked_wheel(project))


def pip_wheel(project, **options):
    pip = (sys.executable, "-m", "pip", "wheel", "-v", "--no-deps", "-w", project / "dist")
    # pip reads 0 as "no byte code" for the build's requirements.
    return run(*pip, project, env={"PIP_NO_COMPILE": 0}, **options)


def test_pip_builds_in_isolation_with_archflags_from_a_wheel(wheel, tmp_path):
    project = example("setuptools", tmp_path)
    edit(project / "pyproject.toml", PLACEHOLDER, wheel.as_uri())
    early = "import os\nassert os.environ['ARCHFLAGS_LAUNCHERS']\nfrom setuptools"
    edit(project / "setup.py", "from setuptools", early)
    assert len(announcements(pip_wheel(project))) == 1
    assert runs_on_core2(unpacked_wheel(project))


def test_pip_fails_if_the_isolated_build_lacks_archflags(tmp_path):
    project = example("setuptools", tmp_path)
    edit(project / "pyproject.toml", f'"setuptools>=70.1", "archflags @ {PLACEHOLDER}"', "")
    result = pip_wheel(project, check=False)
    assert result.returncode != 0
    assert "to build-system.requires" in result.stderr


def test_pip_can_install_it_as_it_does_on_python_3_10(wheel):
    with zipfile.ZipFile(wheel) as archive:
        [name] = [name for name in archive.namelist() if name.endswith("/entry_points.txt")]
        groups = re.findall(r"(?m)^\[(.*)\]$", archive.read(name).decode())
    # pkg_resources' rule, which pip applies there.
    assert groups
    assert all(re.fullmatch(r"\w+(\.\w+)*", group) for group in groups)
