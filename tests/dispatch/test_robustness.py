"""What only some tiers need, tiers that are lost, signals, damaged caches and odd folders."""

import os
import select
import signal
import subprocess
import sys

import pytest

from archflags.emit.cmake import MODULE_FOLDER
from support import fleet_file, need, run, write
from support.dispatching import FLEET, LEVEL_H, SMALL_FLEET, dispatch, link, output_on

TIER = LEVEL_H + "int tier(void) { return level(); }\n"
MAIN = '#include <stdio.h>\nint tier(void);\nint main(void) { printf("%d", tier()); }\n'


def test_a_function_that_only_one_tier_calls(tmp_path):
    source = """
        #include <math.h>
        int absent(void);
        int get(double x) {
        #ifdef __AVX512F__
          return absent() + cbrt(x);
        #endif
          return 0;
        }
    """
    write(tmp_path, {"get.c": source, "main.c": "int get(double); int main() { return get(1); }"})
    assert (
        "only tiers above the baseline call absent:"
        in dispatch(tmp_path, "get.c", fleet=FLEET).stderr
    )
    link(tmp_path, "-shared", "out.o", "-Wl,--gc-sections,-z,lazy", "-lm", out="libget.so")
    lax = "-Wl,--allow-shlib-undefined,-rpath,$ORIGIN"
    result = run(
        link(tmp_path, "main.c", "-L.", "-lget", lax), env={"ARCHFLAGS_TIER": "x86-64"}, check=False
    )
    assert "undefined symbol: absent" in result.stderr
    assert (
        dispatch(tmp_path, "get.c", fleet=FLEET, options=["--strict"], check=False).returncode == 1
    )


@pytest.mark.parametrize("is_guarded", [False, True])
def test_an_instruction_beyond_the_tier(tmp_path, is_guarded):
    source = f"""
        void shuffle(void) {{
        #ifdef __AVX512F__
          if ({'__builtin_cpu_supports("avx512vbmi")' if is_guarded else 1})
            __asm__ __volatile__("vpermb %zmm0, %zmm0, %zmm0");
        #endif
        }}
    """
    result = dispatch(write(tmp_path, {"one.c": source}), "one.c", fleet=FLEET, check=False)
    assert result.returncode == (0 if is_guarded else 2)
    assert ("shuffle needs avx512vbmi in tier x86-64-v4" in result.stderr) != is_guarded


def test_the_last_line_counts_the_machines_that_lose_a_tier(tmp_path):
    fleet = "hosts: [core2, {cpu: sapphirerapids, count: 40}]"
    write(tmp_path, {"tier.c": TIER})
    result = dispatch(tmp_path, "tier.c", fleet=fleet, compiler="gcc-11")
    assert result.stderr.splitlines()[-1].startswith("archflags: 40 of 41 machines lose their tier")
    strict = {"options": ["--strict"], "out": "strict.o", "check": False}
    assert dispatch(tmp_path, "tier.c", fleet=fleet, compiler="gcc-11", **strict).returncode == 1
    assert not (tmp_path / "strict.o").exists()
    write(tmp_path, {"tier.c": "int same(void) { return 1; }"})
    assert dispatch(tmp_path, "tier.c", fleet=fleet, compiler="gcc-12", **strict).returncode == 0


@pytest.mark.parametrize("length", [0, 300])
def test_a_damaged_resolver_is_made_again(tmp_path, length):
    write(tmp_path, {"tier.c": TIER, "main.c": MAIN})
    environment = {"XDG_CACHE_HOME": tmp_path / "cache"}
    dispatch(tmp_path, "tier.c", env=environment)
    [resolver] = tmp_path.glob("cache/**/objects/*.o")
    os.truncate(resolver, length)
    dispatch(tmp_path, "tier.c", env=environment)
    assert output_on("Haswell", link(tmp_path, "main.c", "out.o")) == "3"


def test_sigterm_leaves_no_child_and_no_file(tmp_path):
    # The compiler holds the pipe open for as long as it lives.
    slow = 'case "$*" in *slow.c*) { echo; sleep 100; } >"$PIPE" ;; esac\nexec gcc "$@"'
    work = write(tmp_path / "work", {"slow.c": TIER, "cc": f"#!/bin/sh\n{slow}"})
    (work / "cc").chmod(0o755)
    os.mkfifo(tmp_path / "pipe")
    fleet = fleet_file(tmp_path, SMALL_FLEET)
    command = "dispatch", fleet, "slow.c", "-o", "out.o", "--compiler", "./cc", "-j1"
    environment = {**os.environ, "PIPE": str(tmp_path / "pipe"), "TMPDIR": str(work)}
    started = subprocess.Popen(
        [sys.executable, "-m", "archflags", *command], cwd=work, env=environment
    )
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as pipe:
        assert select.select([pipe], [], [], 60)[0] and pipe.read(1)
        started.terminate()
        assert started.wait(30) in (-signal.SIGTERM, 128 + signal.SIGTERM)
        assert select.select([pipe], [], [], 10)[0] and pipe.read(1) == b""
    assert sorted(path.name for path in work.iterdir()) == ["cc", "slow.c"]


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_folders_whose_names_mean_something_to_a_shell(tmp_path, generator):
    lines = """
        cmake_minimum_required(VERSION 3.18)
        project(demo C)
        include(ArchFlags)
        archflags_apply()
        add_executable(demo main.c)
        archflags_multiversion(demo SOURCES tier.c)
        archflags_guard(demo)
        enable_testing()
        add_test(NAME demo COMMAND demo)
        archflags_verify()
    """
    files = {"CMakeLists.txt": lines, "fleet.yaml": SMALL_FLEET, "tier.c": TIER, "main.c": MAIN}
    source, build = write(tmp_path / "it's $HOME", files), tmp_path / "`touch ran` $HOME's"
    options = "-G", generator, f"-DCMAKE_MODULE_PATH={MODULE_FOLDER}"
    run("cmake", "-S", source, "-B", build, *options, cwd=tmp_path)
    result = run("cmake", "--build", build, "--target", "archflags-verify", cwd=tmp_path, input="")
    assert "passed   x86-64-v3" in result.stdout
    assert not list(tmp_path.rglob("ran"))


def test_a_function_that_a_tier_lacks_is_the_baselines_under_cmake(tmp_path):
    def launch(text):
        write(tmp_path, {"tier.c": f"{TIER}#if LEVEL == 1\n{text}\n#endif"})
        command = fleet_file(tmp_path, SMALL_FLEET), need("gcc"), "-o", "out.o", "-c", "tier.c"
        return run(
            sys.executable, "-m", "archflags.dispatch.launch", *command, cwd=tmp_path, check=False
        )

    launch("int plain(void) { return 7; }")
    write(tmp_path, {"main.c": MAIN.replace("tier", "plain")})
    assert output_on("Haswell", link(tmp_path, "main.c", "out.o")) == "7"
    counting = "static int calls; int plain(void) { return ++calls; }"
    assert "does not define plain, which any file may call" in launch(counting).stderr
