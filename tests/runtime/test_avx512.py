"""The AVX-512 tiers are picked, and give the baseline's answers, whatever CPU runs the tests."""

import sys

import pytest

from archflags.plan.resolve import load_plan
from archflags.runtime.guard import generate
from support import archflags, fleet_file, run, write
from support.bochs import outputs_on, small_python
from support.dispatching import dispatch, link
from support.trees import tree_of
from support.wheels import Site, fused, module

SKYLAKE, TIGER_LAKE = "corei7_skylake_x", "tigerlake"
BEST = {SKYLAKE: "x86-64-v4", TIGER_LAKE: "x86-64-v4+avx512vbmi+avx512vnni"}
FLEET = f"""
hosts: [core2, haswell, skylake-avx512, tigerlake]
dispatch: {{tiers: [x86-64-v3, {", ".join(BEST.values())}]}}
"""
KERNEL = """
unsigned kernel(void) {
  static float a[512], b[512], out[512];
  static unsigned char bytes[512];
  static signed char weights[512];
  unsigned hash = 0;
  int dot = 0;
  for (int i = 0; i < 512; i++) a[i] = 1.f / (i + 3), b[i] = 1.1f + i / 7.f;
  for (int i = 0; i < 512; i++) bytes[i] = i * 7, weights[i] = i * 13;
  __asm__ __volatile__("" : : "r"(a), "r"(b), "r"(bytes), "r"(weights) : "memory");
  for (int i = 0; i < 512; i++) dot += bytes[i] * weights[i];
  for (int i = 0; i < 512; i++) out[i] = a[i] * b[i] + a[i];
  for (int i = 0; i < 512; i++) hash = hash * 31 + (unsigned)(out[i] * 0x1p24f);
  return hash + dot;
}
"""
COMPLEX = """
void turn(float *restrict out, const float *a, const float *b) {
  for (int i = 0; i < 256; i += 2) {
    out[i] = a[i] * b[i] - a[i + 1] * b[i + 1];
    out[i + 1] = a[i] * b[i + 1] + a[i + 1] * b[i];
  }
}
"""
MAIN = """
#include <stdio.h>
unsigned kernel(void);
void turn(void *, const float *, const float *);
int main(void) {
  static float a[256];
  static unsigned out[256];
  unsigned hash = kernel();
  for (int i = 0; i < 256; i++) a[i] = 1.f / (i + 3);
  turn(out, a, a);
  for (int i = 0; i < 256; i++) hash = hash * 31 + out[i];
  printf("%x\\n", hash);
}
"""
CLONED = '#include "dispatch.h"\n' + KERNEL.replace(
    "unsigned kernel(void)", "ARCHFLAGS_CLONES(unsigned, kernel, (void), ())"
)
WAYS = ["gcc-12", "clang-19", "header", "tree/program", "with-library"]
EXTENSION = "import demo; print('%x' % demo.value())"
TREE = """
cc -O3 main.c kernel.c complex.c -o $DESTDIR/program
cc -O3 -shared -fPIC kernel.c complex.c -o $DESTDIR/libkernel.so
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    sources = {"kernel.c": KERNEL, "complex.c": COMPLEX, "main.c": MAIN, "cloned.c": CLONED}
    folder = write(tmp_path_factory.mktemp("avx512"), sources)
    for compiler in WAYS[:2]:
        dispatch(folder, "kernel.c", "complex.c", flags=["-O3"], fleet=FLEET, compiler=compiler)
        link(folder, "main.c", "out.o", out=compiler)
    archflags("emit", "dispatch", "fleet.yaml", "-o", "dispatch.h", cwd=folder)
    link(folder, "-O3", "-ffp-contract=off", "main.c", "cloned.c", "complex.c", out="header")
    link(folder, "main.c", "kernel.c", "complex.c", out="plain")

    tree_of(tmp_path_factory.mktemp("tree"), sources, TREE, fleet=FLEET).rename(folder / "tree")
    link(folder, "main.c", "-Ltree", "-lkernel", "-Wl,-rpath,$ORIGIN/tree", out="with-library")

    extension = {"demo.c": module("demo", "kernel()", before=KERNEL)}
    script = "$SO -O3 -ffp-contract=off $S/demo.c -o demo$EXT"
    tiers = (*reversed(BEST.values()), "x86-64")
    wheel = fused(tmp_path_factory.mktemp("wheel"), extension, script, tiers=tiers)
    Site(wheel).folder.rename(folder / "site")

    needing = fleet_file(folder / "guard", "hosts: [tigerlake]\nrequire: [avx512vnni]")
    write(folder, {"guard.c": generate(load_plan(needing))})
    link(folder, "guard.c", "main.c", "kernel.c", "complex.c", out="guarded")
    return folder


@pytest.fixture(scope="module")
def printed(folder, tmp_path_factory):
    """For each CPU, the lines of each program."""
    commands = {way: f"./{way}" for way in [*WAYS, "guarded"]}
    commands["capped"] = "ARCHFLAGS_TIER=x86-64-v4 ./gcc-12"
    commands["extension"] = f'PYTHONPATH=site {small_python(folder)} -c "{EXTENSION}"'
    script = "".join(f"echo '== {name}'; {command}\n" for name, command in commands.items())
    script = "export ARCHFLAGS_SHOW_TIER=1\n" + script
    outputs = outputs_on(BEST, folder, script, tmp_path_factory.mktemp("bochs"))
    return {
        cpu: {name: lines for name, *lines in map(str.splitlines, text.split("== ")[1:])}
        for cpu, text in outputs.items()
    }


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("cpu", BEST)
def test_the_best_tier_runs_and_gives_the_plain_builds_answer(folder, printed, cpu, way):
    answer = run(folder / "plain").stdout.strip()
    assert printed[cpu][way] == [f"archflags: running tier {BEST[cpu]}", answer]


@pytest.mark.parametrize("cpu", BEST)
def test_so_it_does_in_a_python_extension(folder, printed, cpu):
    baseline = {"PYTHONPATH": folder / "site", "ARCHFLAGS_TIER": "x86-64"}
    answer = run(sys.executable, "-S", "-c", EXTENSION, env=baseline).stdout.strip()
    assert printed[cpu]["extension"] == [f"archflags: running tier {BEST[cpu]}", answer]


@pytest.mark.parametrize("way", WAYS[:2])
def test_those_tiers_hold_avx512(folder, way):
    assert "%zmm" in run("objdump", "--disassemble=kernel.x86_64_v4", folder / way).stdout


def test_a_cap_holds_back_the_extras(printed):
    assert printed[TIGER_LAKE]["capped"][0] == "archflags: running tier x86-64-v4"


def test_the_guard(folder, printed):
    assert printed[TIGER_LAKE]["guarded"] == [run(folder / "plain").stdout.strip()]
    assert printed[SKYLAKE]["guarded"][0].endswith("this CPU lacks avx512vnni.")
