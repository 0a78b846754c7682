import sys
import tarfile

import pytest

from support import need, run, write
from support.python_builds import (
    CORE2,
    TABLE,
    V3,
    announcements,
    build,
    call_backend,
    edit,
    example,
    runs_on_core2,
    unpacked_wheel,
)

BACKEND = "scikit_build_core.build"


@pytest.fixture
def project(tmp_path):
    return example("scikit-build-core", tmp_path)


def settings(project, text):
    edit(project / "pyproject.toml", "[tool.uv]", f"[tool.scikit-build]\n{text}\n[tool.uv]")


def test_a_kept_build_folder_follows_the_table_and_the_fleet(project):
    settings(project, 'build-dir = "build"')

    def works():
        call_backend(project, BACKEND, "build_wheel", "dist")
        return runs_on_core2(unpacked_wheel(project))

    edit(project / "pyproject.toml", TABLE, "# no table\n")
    assert not works()
    edit(project / "pyproject.toml", "# no table\n", TABLE)
    assert works()
    write(project, {"fleet.yaml": V3})
    assert not works()
    write(project, {"fleet.yaml": CORE2})
    assert works()


def test_an_sdist_holds_the_resolved_fleet_and_no_capture(project):
    write(
        project,
        {
            "fleet.yaml": "hosts: [{capture: captures/*.txt}]",
            "captures/old.txt": "flags : fpu mmx fxsr sse sse2 lm pni ssse3 cx16 lahf_lm\n",
        },
    )
    result = build(project)
    assert announcements(result) == ["archflags: building for x86-64, for the 1 host of fleet.yaml"]
    with tarfile.open(project / "dist/checksum-1.0.tar.gz") as sdist:
        names = sdist.getnames()
        assert b"old" not in sdist.extractfile("checksum-1.0/fleet.yaml").read()
    assert "checksum-1.0/captures/old.txt" not in names
    assert names.count("checksum-1.0/fleet.yaml") == 1
    assert runs_on_core2(unpacked_wheel(project))


def test_an_editable_install_and_its_rebuilds_obey(project):
    settings(project, 'build-dir = "build"')
    edit(project / "CMakeLists.txt", "find_package", "set(CMAKE_C_COMPILER gcc)\nfind_package")
    site = project / "site"
    install = ("pip", "install", "-p", sys.executable, "--no-build-isolation", "--no-cache")
    run(need("uv"), *install, "-t", site, "-e", project)
    assert runs_on_core2(site)
    run("cmake", "--build", project / "build", "--clean-first")
    assert runs_on_core2(project / "build")
    for fleet, works in ((V3, False), (CORE2, True)):
        write(project, {"fleet.yaml": fleet})
        run("cmake", "--build", project / "build")
        assert runs_on_core2(project / "build") == works


def test_the_projects_own_settings_stay(project):
    compiler = need("clang-14")
    write(project, {"own.cmake": "set(OWN ON)"})
    settings(
        project,
        f'cmake.define.CMAKE_PROJECT_INCLUDE = "{project}/own.cmake"\n'
        f'cmake.args = ["-DARGUMENT=ON"]\nenv.CC = "{compiler}"',
    )
    checks = """
        include(ArchFlags)
        archflags_apply(FLEET fleet.yaml)
        if(NOT (OWN AND ARGUMENT AND CMAKE_C_COMPILER_ID STREQUAL Clang))
          message(FATAL_ERROR "a setting is lost")
        endif()
    """
    edit(project / "CMakeLists.txt", "find_package", f"{checks}\nfind_package")
    call_backend(project, BACKEND, "build_wheel", "dist")
    assert runs_on_core2(unpacked_wheel(project))


def test_it_obeys_with_entry_points_switched_off(project):
    result = build(project, "-w", env={"SKBUILD_NO_ENTRYPOINT_CONFIG": 1})
    assert len(announcements(result)) == 1
    assert runs_on_core2(unpacked_wheel(project))


def test_a_missing_fleet_ends_the_build(project):
    (project / "fleet.yaml").unlink()
    result = call_backend(project, BACKEND, "build_wheel", "dist", check=False)
    assert result.returncode == 2
    assert "pyproject.toml:11: the fleet file fleet.yaml is missing" in result.stderr
    assert "Traceback" not in result.stderr


def test_a_build_that_no_hook_reached_stops(project):
    code = "from scikit_build_core.build import build_wheel as make; make('dist')"
    write(project, {"frontend.py": code})
    result = run(sys.executable, "frontend.py", cwd=project, check=False)
    assert result.returncode == 2
    assert "the hook did not run" in result.stderr
    run(sys.executable, "-c", code, cwd=project)
    assert runs_on_core2(unpacked_wheel(project))


def test_uv_sync_stops_until_it_would_notice_a_changed_fleet(project):
    text = (project / "pyproject.toml").read_text().partition("[tool.uv]")[0]
    write(project, {"pyproject.toml": text})
    hook = "import scikit_build_core.build as b; b.build_editable('builds-v0')"
    write(project, {"uv.lock": ""})
    stopped = run(sys.executable, "-c", hook, cwd=project, env={"UV": "uv"}, check=False).stderr
    line = stopped[stopped.index("cache-keys = ") :]
    write(project, {"pyproject.toml": f"{text}[tool.uv]\n{line}"})
    run(sys.executable, "-c", hook, cwd=project, env={"UV": "uv"})
