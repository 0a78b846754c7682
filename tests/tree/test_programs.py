"""A program behind its selector behaves as the plain one does."""

import os
import shutil
import signal
import subprocess

import pytest

from archflags.binary.file import open_elf
from archflags.runtime.manifest import selector_tiers
from support import missing, need, qemu, run
from support.trees import build, tree_of
from support.wheels import HERE, LEVEL

PROGRAM = f"""{LEVEL}#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>
int inner(void);
int main(int count, char **words) {{
    char path[4096] = "", name[16];
    if (count == 2 && !strcmp(words[1], "die")) raise(SIGUSR1);
    if (count == 2 && !strcmp(words[1], "data")) {{
        readlink("/proc/self/exe", path, 4000);
        strcpy(strrchr(path, '/'), "/../share/data.txt");
        return putchar(fgetc(fopen(path, "r"))) < 0;
    }}
    printf("%d%d", LEVEL, inner());
    if (count < 3) return 0;
    prctl(PR_GET_NAME, name);
    printf(" %d %s", getpid(), name);
    while (*words) printf(" [%s]", *words++);
    return 42;
}}"""
SOURCES = {
    "app.c": PROGRAM,
    "inner.c": LEVEL + "int inner(void) { return LEVEL; }",
    "same.s": ".globl main; main: xor %eax, %eax; ret; .section .note.GNU-stack\n",
}
SCRIPT = """cd $DESTDIR; mkdir -p bin lib share var/empty; echo D > share/data.txt; cd - >/dev/null
cc -shared -fPIC inner.c -o $DESTDIR/lib/libinner.so
cc -g app.c -o $DESTDIR/bin/app -L$DESTDIR/lib -linner -Wl,-rpath,'$ORIGIN/../lib'
musl-gcc -static -flto -O2 app.c inner.c -o $DESTDIR/bin/static
cc same.s -o $DESTDIR/bin/same
cd $DESTDIR/bin; ln -s app alias; ln static hard; cp static privileged; chmod 4755 privileged
"""


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    need("musl-gcc", "musl-tools")
    folder = tmp_path_factory.mktemp("programs")
    said = build(folder, SOURCES, SCRIPT).stderr
    return (folder / "out").rename(folder / "moved \udce9 away"), said


@pytest.fixture
def out(made):
    return made[0]


@pytest.mark.parametrize("name", ["app", "alias", "static", "hard"])
def test_each_cpu_gets_its_tier(out, name):
    program = out / "bin" / name
    assert run(program).stdout == f"{HERE}{HERE}"
    assert run(program, env={"ARCHFLAGS_TIER": "x86-64-v2"}).stdout == "11"
    # Only the selector is emulated. The library follows the program's tier, and not the CPU.
    assert qemu("core2duo", program, env={"ARCHFLAGS_TIER": "x86-64-v4"}).stdout == "11"


def test_arguments_process_and_status_stay(out):
    process = subprocess.Popen(
        ["any name", "", "a b"], executable=out / "bin/app", stdout=subprocess.PIPE, text=True
    )
    assert process.communicate()[0] == f"{HERE}{HERE} {process.pid} app [any name] [] [a b]"
    assert process.returncode == 42
    assert run(out / "bin/app", "die", check=False).returncode == -signal.SIGUSR1


def test_data_is_found_through_a_link_on_the_path(out, tmp_path):
    (tmp_path / "tool").symlink_to(out / "bin/alias")
    assert run("tool", "data", env={"PATH": tmp_path}).stdout == "D"


def test_the_layout_is_the_plain_one(made):
    out, said = made
    listed = {
        str(path.relative_to(out)) for path in out.rglob("*") if ".archflags" not in str(path)
    }
    plain = """bin bin/app bin/alias bin/static bin/hard bin/same bin/privileged lib lib/libinner.so
    share share/data.txt var var/empty"""
    assert {name for name in listed if not name.endswith(".tier")} == set(plain.split())
    assert (out / "bin/x86_64.hard.tier").samefile(out / "bin/x86_64.static.tier")
    tiers = selector_tiers(open_elf(out / "bin/app"))
    assert {target.name: file for target, file in tiers.items()} == {
        "x86-64-v3": "x86_64_v3.app.tier",
        "x86-64": "x86_64.app.tier",
    }
    assert "bin/app, bin/hard, bin/static, lib/libinner.so: x86-64, x86-64-v3\n" in said
    assert "bin/same: the same code in every tier" in said and "the tiers add " in said


def test_a_copy_runs_what_it_has_or_says_what_it_lacks(out, tmp_path):
    shutil.copy(out / "bin/static", tmp_path / "renamed")
    done = run(tmp_path / "renamed", check=False)
    assert done.returncode == 127 and "static cannot find its build" in done.stderr
    shutil.copy(out / "bin/x86_64.static.tier", tmp_path)
    assert run(tmp_path / "renamed").stdout == "11"


def test_a_copy_that_turns_links_into_files_works(out, tmp_path):
    shutil.copytree(out, tmp_path / "copy")
    assert run(tmp_path / "copy/bin/app", "data").stdout == "D"


def test_it_needs_no_proc_shell_or_libc(out):
    in_root = ["unshare", "--map-root-user", "--root", out]
    if run(*in_root[:2], "true", check=False).returncode:
        missing("user namespaces")
    assert run(*in_root, "/bin/static").stdout == f"{HERE}{HERE}"


def test_gdb_stops_in_the_real_code(out):
    steps = ["set breakpoint pending on", "break inner", "run", "bt"]
    shown = run(need("gdb"), "-nx", "-batch", *(f"-ex={step}" for step in steps), out / "bin/app")
    assert ".libinner.so.tier" in shown.stdout and "app.c:" in shown.stdout


def test_a_setuid_program_stays_a_plain_one(made):
    out, said = made
    assert (out / "bin/privileged").stat().st_mode & 0o7777 == 0o4755
    assert run(out / "bin/privileged").stdout == "11"
    assert "bin/privileged: baseline only, since it is setuid" in said


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file another group")
def test_a_selector_that_is_made_setgid_later_refuses_to_run(out, tmp_path):
    shutil.copytree(out / "bin", tmp_path / "bin")
    os.chown(tmp_path / "bin/static", -1, 12345)
    (tmp_path / "bin/static").chmod(0o2755)
    done = run(tmp_path / "bin/static", check=False)
    assert done.returncode == 126 and "must not be setuid" in done.stderr


@pytest.mark.parametrize("cc", ["gcc", "clang-14"])
def test_below_the_baseline_it_names_what_is_missing(tmp_path, cc):
    fleet, variables = "hosts: [haswell]\n", {"CC": need(cc)}
    script = "$CC same.s -o $DESTDIR/same; $CC -shared -fPIC inner.c -o $DESTDIR/libinner.so"
    out = tree_of(tmp_path, SOURCES, script, fleet=fleet, env=variables)
    for command in ([out / "same"], ["-E", f"LD_PRELOAD={out}/libinner.so", "/bin/true"]):
        done = qemu("Nehalem", *command)
        assert done.returncode == 126
        assert (
            "was built for x86-64-v3, and this CPU lacks" in done.stderr and "avx2" in done.stderr
        )
    assert qemu("Haswell", out / "same").returncode == 0
