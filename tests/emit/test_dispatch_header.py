import re

import pytest

from archflags.emit.dispatch import generate
from archflags.plan.resolve import load_plan
from support import fleet_file, need, qemu, run, write
from support.dispatching import FLEET, LEVEL_ON, link, output_on

STRICT = "-O2", "-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-pedantic", "-Werror"

OWN_VARIANTS = """
#include <stdio.h>
#include "tiers.h"
ARCHFLAGS_TARGET_X86_64_V4 static int level_x86_64_v4(void) { return 4; }
ARCHFLAGS_TARGET_X86_64_V3 static int level_x86_64_v3(void) { return 3; }
ARCHFLAGS_TARGET_X86_64_V2 static int level_x86_64_v2(void) { return 2; }
ARCHFLAGS_TARGET_X86_64 static int level_x86_64(void) { return 1; }
ARCHFLAGS_DISPATCH(int, level, (void), ())
int main(void) { return printf("%d", level()) < 0; }
"""

ONE_BODY = """
#include <stdio.h>
#include "tiers.h"
static int numbers[999];
ARCHFLAGS_CLONES_VOID(fill, (int *v, int n), (v, n)) {
  int i;
  for (i = 0; i < n; i++) v[i] = i * i;
}
ARCHFLAGS_CLONES(int, sum, (const int *v, int n), (v, n)) {
  int i, total = 0;
  for (i = 0; i < n; i++) total += v[i];
  return total;
}
int main(int count, char **words) {
  fill(numbers, count * 999);
  printf("%d %s", sum(numbers, count * 999), archflags_tier_name(archflags_tier()));
  return !words;
}
"""


def project(folder, fleet, source):
    header = generate(load_plan(fleet_file(folder, fleet)))
    assert header.startswith("/* Made by `archflags emit dispatch fleet.yaml`")
    return write(folder, {"tiers.h": header, "main.c": source})


def test_each_cpu_gets_its_variant(tmp_path):
    program = link(project(tmp_path, FLEET, OWN_VARIANTS), *STRICT, "main.c")
    assert {cpu: int(output_on(cpu, program)) for cpu in LEVEL_ON} == LEVEL_ON
    assert output_on("Dhyana", program, env={"ARCHFLAGS_TIER": "x86-64-v2"}) == "2"


def test_the_compilers_own_check_is_blind_on_hygon(tmp_path):
    write(tmp_path, {"main.c": 'int main(void) { return !!__builtin_cpu_supports("avx2"); }'})
    program = link(tmp_path, "main.c", compiler="gcc-12")
    assert [qemu(cpu, program).returncode for cpu in ("Haswell", "Dhyana")] == [1, 0]


@pytest.mark.parametrize(
    "command",
    [
        "gcc-11 -std=c89",
        "g++-12 -std=c++20",
        "clang-14 -std=c99",
        "clang++-19 -xc++",
        "musl-gcc -static",
    ],
)
def test_one_body_for_every_tier(tmp_path, command):
    compiler, flag = command.split()
    project(tmp_path, "hosts: [core2, haswell, sapphirerapids, arrowlake-s]", ONE_BODY)
    program = link(tmp_path, *STRICT, "-O3", flag, "main.c", compiler=compiler)
    assert output_on("core2duo", program) == "331835499 x86-64"
    assert output_on("Dhyana", program) == "331835499 x86-64-v3"
    listing = run("objdump", "-dC", program).stdout
    assert "%ymm" in re.search(r"(?ms)^\w+ <sum_x86_64_v3.*?^$", listing)[0]


def test_a_fleet_of_one_tier_and_another_architecture(tmp_path):
    project(tmp_path, "hosts: [core2]", ONE_BODY)
    assert run(link(tmp_path, *STRICT, "main.c")).stdout == "331835499 x86-64"
    project(tmp_path, FLEET, ONE_BODY)
    cross = need("aarch64-linux-gnu-gcc", "gcc-aarch64-linux-gnu")
    run(cross, *STRICT, "-c", "main.c", cwd=tmp_path)
