import os
import re

import pytest

from support import need, run, write
from support.emulation import runs_on
from support.python_builds import CORE2, V3
from support.toolchains import PROGRAM, emit


@pytest.fixture
def project(tmp_path):
    folder = write(tmp_path / "my project", {"main.c": PROGRAM})
    emit("env", CORE2, folder / "env.sh")
    return folder


def sourced(project, script, shell="sh", **options):
    command = [need(shell), *(["sh"] if shell == "busybox" else []), "-euc"]
    return run(*command, f". ./env.sh\n{script}", cwd=project, **options)


def test_make_obeys_whatever_compiler_and_flags_it_hard_codes(project):
    write(project, {"Makefile": "CC = gcc\nCFLAGS = -O3 -march=native\nmain:\n"})
    run(need("make"), cwd=project)
    assert not runs_on("core2duo", project / "main")
    sourced(project, "make -B")
    assert runs_on("core2duo", project / "main")


@pytest.mark.parametrize(
    ("shell", "compiler"),
    [("bash", "clang-14"), ("busybox", "x86_64-linux-gnu-gcc"), ("sh", "$CC")],
)
def test_other_shells_and_compilers(project, tmp_path, shell, compiler):
    need("clang-14")
    env = {"CC": need("gcc"), "XDG_CACHE_HOME": tmp_path / "my cache"}
    sourced(project, f"{compiler} -O3 -march=native main.c -o main", shell, env=env)
    assert runs_on("core2duo", project / "main")


def test_cmake_obeys_with_a_compiler_set_by_path(project):
    lists = f"""
        cmake_minimum_required(VERSION 3.18)
        project(p C)
        set(CMAKE_C_COMPILER {need("gcc")})
        add_compile_options(-O3 -march=native)
        add_executable(main main.c)
    """
    write(project, {"CMakeLists.txt": lists})
    sourced(project, "cmake -GNinja -Bbuild && ninja -Cbuild")
    assert runs_on("core2duo", project / "build/main")


def test_what_cannot_be_replaced_is_refused(project):
    for command in (f"{need('gcc')} -march=native", "gcc -mavx2"):
        result = sourced(project, f"{command} -c main.c", check=False)
        assert result.returncode != 0
        assert "archflags: error" in result.stderr


def test_keep_counts_from_the_fleets_folder(project):
    emit("env", CORE2 + "build: {keep: [src/fast.c]}", project / "env.sh")
    write(project, {"src/fast.c": "int a;"})
    run("sh", "-ec", ". ../env.sh; cc -mavx2 -c fast.c", cwd=project / "src")


def test_the_last_file_sourced_counts_and_the_users_values_stay(project):
    emit("env", V3, project / "v3.sh")
    script = (
        '. ./v3.sh; . ./v3.sh; echo "${CGO_CPPFLAGS#* }|$GOAMD64|${CFLAGS-unset}"; cc -E -dM main.c'
    )
    output = sourced(project, script, env={"CGO_CPPFLAGS": "-g"}).stdout
    assert output.startswith("-g|v3|unset\n")
    assert "__AVX2__" in output


def test_a_hosts_name_stays_text(project):
    name = "$(touch made) ARCHFLAGS_END '"
    emit("env", f'hosts: [{{name: "{name}", guest: core2duo}}]', project / "env.sh")
    assert name in sourced(project, "cc -mavx2 -c main.c", check=False).stderr
    assert not (project / "made").exists()


def test_shellcheck_finds_nothing(project):
    run(need("shellcheck"), project / "env.sh", emit("go", V3, project / "go.sh"))


@pytest.mark.parametrize("path", [os.environ["PATH"], os.defpath], ids=["installed", "absent"])
def test_a_stale_object_is_never_linked(project, path):
    run("cc", "-O3", "-march=native", "-c", "main.c", cwd=project)
    failed = sourced(project, "cc main.o -o main", env={"PATH": path}, check=False)
    assert "earlier build" in failed.stderr
    assert not (project / "main").exists()
    sourced(project, "cc -O3 -march=native -c main.c; cc main.o -o main", env={"PATH": path})
    assert runs_on("core2duo", project / "main")


def test_a_stale_object_is_found_in_a_thin_archive(project):
    run("sh", "-ec", "cc -O3 -march=native -c main.c; ar crT libmain.a main.o", cwd=project)
    failed = sourced(project, "cc -L. -lmain -o main", env={"PATH": os.defpath}, check=False)
    assert "libmain.a was compiled by an earlier build" in failed.stderr


@pytest.mark.parametrize("options", ["cr", "crT"])
def test_only_an_archive_with_other_code_makes_a_link_wait_for_the_check(project, options):
    write(project, {"bin/archflags": '#!/bin/sh\necho "$@" >>checks', "other.c": "int other;"})
    (project / "bin/archflags").chmod(0o755)
    run("cc", "-c", "other.c", "-o", "größe.o", cwd=project)
    script = f"""
        cc -c main.c; cc main.o -o first
        ar {options} own.a main.o; cc own.a -o own
        ar {options} mixed.a main.o größe.o; cc mixed.a -o mixed
    """
    path = f"{project}/bin:{os.defpath}"
    sourced(project, script, env={"PATH": path, "XDG_CACHE_HOME": project / "cache"})
    assert re.findall(r"--quiet \./(\w+)", (project / "checks").read_text()) == ["first", "mixed"]


@pytest.mark.parametrize("cache", ["a:b", "/proc/none"])
def test_a_cache_that_cannot_serve_is_passed_over(project, tmp_path, cache):
    env = {"XDG_CACHE_HOME": tmp_path / cache}
    sourced(project, "gcc -O3 -march=native main.c -o main", env=env)
    assert runs_on("core2duo", project / "main")


def test_a_deleted_cache_lets_no_compile_through(project, tmp_path):
    script = 'rm -r "$XDG_CACHE_HOME"; gcc -march=native -c main.c'
    failed = sourced(project, script, env={"XDG_CACHE_HOME": tmp_path / "cache"}, check=False)
    assert "Source its file again" in failed.stderr
    assert not (project / "main.o").exists()
