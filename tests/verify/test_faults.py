"""Which faults are the outcome, and how they are explained."""

import json
import os
import resource
import shutil

import pytest

from archflags.plan.resolve import load_plan
from archflags.runtime import guard
from support import archflags, builder_has, fleet_file, need, run, write
from support.emulation import outcomes, verify

FLEET = """
hosts:
  - {name: legacy-vm, cpu: icelake-server, guest: core2duo}
  - {name: old, cpu: nehalem}
  - {name: new, cpu: haswell}
"""
VAES = 'void aes(void) { asm("vaesenc %ymm0, %ymm0, %ymm0"); }'
LAST_FLOAT_OF_A_PAGE = """
#include <sys/mman.h>
int main() {
  char *pages = mmap(0, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  munmap(pages + 4096, 4096);
  asm volatile("vfmadd231ss (%0), %%xmm1, %%xmm0" : : "r"(pages + 4092) : "xmm0");
}
"""


def allow_core_files():
    _, most = resource.getrlimit(resource.RLIMIT_CORE)
    resource.setrlimit(resource.RLIMIT_CORE, (most, most))


def test_a_crash_in_a_library_is_explained(tmp_path):
    library = 'namespace rdma { void start() { asm("vpaddd %ymm0, %ymm0, %ymm0"); } }'
    main = '#include <stdio.h>\nnamespace rdma { void start(); }\nint main() { fputs("starting\\n", stderr); rdma::start(); }'  # noqa: E501
    write(tmp_path, {"library.cc": library, "main.cc": main, "fleet.yaml": FLEET})
    run(need("g++"), "-shared", "-s", "library.cc", "-o", "librdma.so", cwd=tmp_path)
    run("g++", "main.cc", "./librdma.so", "-o", "main", cwd=tmp_path)
    need("qemu-x86_64", "qemu-user")
    before = set(tmp_path.iterdir())
    arguments = ["verify", "fleet.yaml", "--", "./main"]
    done = archflags(*arguments, cwd=tmp_path, check=False, preexec_fn=allow_core_files)
    assert done.returncode == 1
    table, legacy, old, _ = done.stdout.split("\n\n")
    assert [line.split()[:2] for line in table.splitlines()[1:]] == [
        ["legacy-vm", "illegal-instruction"],
        ["old", "illegal-instruction"],
        ["new", "passed"],
    ]
    for expected in (
        f"rdma::start() in {tmp_path}/librdma.so",
        "vpaddd %ymm0,%ymm0,%ymm0",
        "Needs: avx2. Hosts that lack it: legacy-vm, old",
        "archflags exec fleet.yaml",
        "| starting",
    ):
        assert expected in legacy and expected in old
    assert "hypervisor" in legacy and "hypervisor" not in old
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize(
    ("steps", "outcome"),
    [
        ("probe", "passed"),
        ("skip avx2", "passed"),
        ("probe fail", "failed"),
        ("probe avx2", "illegal-instruction"),
        ("report-and-raise avx2", "illegal-instruction"),
        ("report-and-exit avx2", "illegal-instruction"),
        ("report-and-succeed avx2", "illegal-instruction"),
    ],
)
def test_a_trial_is_no_crash_but_a_handler_that_ends_the_process_is(subject, steps, outcome):
    result = verify(["core2"], subject, *steps.split())["core2"]
    assert result["outcome"] == outcome
    assert "uses_avx2" in " ".join(result["reasons"])


def test_a_deliberate_trap_blames_no_feature(subject):
    result = verify(["icelake-server"], subject, "trap")["icelake-server"]
    assert result["outcome"] == "illegal-instruction"
    assert (result["fault"]["instruction"], result["fault"]["features"]) == ("ud2", [])


def test_a_path_that_is_not_utf8_is_reported(tmp_path, subject):
    need("qemu-x86_64", "qemu-user")
    program = shutil.copy(subject, tmp_path / os.fsdecode(b"caf\xe9"))
    arguments = ["verify", fleet_file(tmp_path, "hosts: [core2]"), "--", program, "avx2"]
    done = archflags(*arguments, env={"PYTHONIOENCODING": "utf-8"}, check=False)
    assert f"uses_avx2 in {tmp_path}/caf? at" in done.stdout


def test_a_sent_sigill_is_not_hidden():
    result = verify(["core2"], "sh", "-c", "(kill -ILL $(exec sh -c 'echo $PPID')); true")["core2"]
    assert (result["outcome"], result["fault"]["instruction"]) == ("illegal-instruction", None)


def program_with(folder, *instructions, linked=()):
    write(folder, {"main.c": f'int main() {{ asm("{"; ".join(instructions)}"); }}'})
    run(need("gcc"), "main.c", *linked, "-o", "main", cwd=folder)
    return folder / "main"


@pytest.mark.parametrize(
    ("instruction", "lacking", "feature"),
    [
        ("vbroadcastss %xmm0, %ymm0", "ivybridge", "avx2"),
        ("shlx %eax, %eax, %eax", "bdver2", "bmi2"),
    ],
)
def test_an_instruction_that_qemu_fails_to_trap_is_found(tmp_path, instruction, lacking, feature):
    program = program_with(tmp_path, instruction)
    crashed, fine = verify([lacking, "haswell"], "sh", "-c", f"{program}; true").values()
    assert (crashed["outcome"], fine["outcome"]) == ("illegal-instruction", "passed")
    assert (crashed["fault"]["function"], crashed["fault"]["features"]) == ("main", [feature])


def test_one_that_does_not_run_is_no_crash_and_nor_is_a_second_run_that_fails(tmp_path):
    skipped = "vbroadcastss %xmm0, %ymm0; shlx %eax, %eax, %eax"
    program = program_with(tmp_path, "bextr %eax, %eax, %eax", "jmp 1f", skipped, "1:")
    command = "sh", "-c", f"{program} && echo ran >> runs && [ ! -e once ] && : > once"
    assert outcomes(["bdver2"], *command, cwd=tmp_path) == {"bdver2": "passed"}
    assert (tmp_path / "runs").read_text() == "ran\nran\n"


def test_an_instruction_that_the_host_has_is_not_its_failure(tmp_path):
    results = verify(["skylake-avx512", "haswell"], program_with(tmp_path, "vmovdqu8 %ymm0, %ymm1"))
    assert results["haswell"]["outcome"] == "illegal-instruction"
    result, covered = results["skylake-avx512"], builder_has("avx512bw")
    assert "avx512f" in result["not_emulated"]
    assert (result["outcome"], result["native"]) == ("passed" if covered else "not-tested", covered)


def test_nor_is_it_when_a_test_framework_catches_it_and_fails(
    subject,
):
    expected = "passed" if builder_has("avx512bw") else "not-tested"
    assert outcomes(["skylake-avx512"], subject, "or-fail", "avx512") == {
        "skylake-avx512": expected
    }


def test_a_native_run_does_not_vouch_for_what_the_host_lacks(tmp_path):
    if not (builder_has("sha_ni") and builder_has("avx2")) or builder_has("xop"):
        pytest.skip("needs a CPU with SHA and AVX2, and without XOP")
    sha = "sha1msg1 %xmm0, %xmm1"
    program = program_with(tmp_path, sha, "vpaddd %ymm0, %ymm0, %ymm0")
    having, lacking = verify(["znver2", "goldmont"], program).values()
    if "sha" not in having["not_emulated"]:
        pytest.skip("this qemu emulates SHA")
    assert (having["outcome"], having["native"]) == ("passed", True)
    assert lacking["outcome"] == "not-tested"
    if builder_has("vaes"):
        run("gcc", "-shared", "-xc", "-", "-o", tmp_path / "libaes.so", input=VAES)
        program = program_with(tmp_path, sha, "call aes@plt", linked=[tmp_path / "libaes.so"])
        result = verify(["znver2"], program)["znver2"]
        assert result["outcome"] == "not-tested" and "libaes.so" in result["reasons"][-1]
    result = verify(["znver2"], program_with(tmp_path, sha, "vprotd $1, %xmm0, %xmm1"))["znver2"]
    assert (result["outcome"], result["fault"]["features"]) == ("illegal-instruction", ["xop"])


def test_a_program_that_the_loader_refuses_for_v4_is_not_a_v4_hosts_failure(tmp_path):
    write(tmp_path, {"main.c": "int main() {}"})
    run(need("gcc"), "main.c", "-Wl,-z,x86-64-v4", "-o", "main", cwd=tmp_path)
    assert outcomes(["haswell", "skylake-avx512"], tmp_path / "main") == {
        "haswell": "failed",
        "skylake-avx512": "passed" if builder_has("avx512bw") else "not-tested",
    }


def test_nor_is_a_refusal_by_the_guard_of_a_feature_that_only_qemu_lacks(tmp_path):
    plan = load_plan(fleet_file(tmp_path, "hosts: [icelake-server]\nrequire: [gfni]"))
    write(tmp_path, {"main.c": guard.generate(plan) + "int main() {}"})
    run(need("gcc"), "main.c", "-o", "main", cwd=tmp_path)
    covered = builder_has("avx512bw") and builder_has("gfni")
    assert outcomes(["skylake-avx512", "icelake-server"], tmp_path / "main") == {
        "skylake-avx512": "failed",
        "icelake-server": "passed" if covered else "not-tested",
    }


def test_a_false_segfault_of_qemus_is_not_the_hosts_failure(tmp_path):
    run(need("gcc"), "-xc", "-", "-o", tmp_path / "main", input=LAST_FLOAT_OF_A_PAGE)
    expected = "passed" if builder_has("fma") else "not-tested"
    assert outcomes(["haswell"], tmp_path / "main") == {"haswell": expected}


def test_it_names_the_feature_without_binutils(tmp_path, subject):
    (tmp_path / "qemu-x86_64").symlink_to(need("qemu-x86_64", "qemu-user"))
    fleet = fleet_file(tmp_path, "hosts: [znver2, skylake-avx512]")
    arguments = ["verify", fleet, "--format", "json", "--", subject, "avx512"]
    done = archflags(*arguments, env={"PATH": tmp_path}, check=False)
    lacking, having = json.loads(done.stdout)["results"]
    assert having["outcome"] in ("passed", "not-tested")
    assert lacking["fault"]["features"] == ["avx512bw", "avx512vl"]
    assert lacking["fault"]["instruction"] == "vmovdqu8 %ymm0,%ymm1"
