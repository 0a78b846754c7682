"""archflags_verify() runs a project's CTest tests as each host."""

import re

from support import archflags, need, run, write

PROJECT = {
    "fleet.yaml": "hosts: [core2, haswell]",
    "CMakeLists.txt": """
cmake_minimum_required(VERSION 3.18)
project(demo C)
include(ArchFlags)
enable_testing()
archflags_verify(FLEET fleet.yaml TIMEOUT 200 CTEST_OPTIONS -E "never|ever")
add_subdirectory(tests)
""",
    "tests/CMakeLists.txt": """
add_executable(check check.c)
add_test(NAME hidden COMMAND sh -c "'$<TARGET_FILE:check>'; true")
add_test(NAME never COMMAND false)
""",
    "tests/check.c": 'int main(void) { __asm__("vpaddd %ymm0, %ymm0, %ymm0"); return 0; }',
}


def test_the_target_builds_the_tests_and_runs_them_as_each_host(tmp_path):
    need("qemu-x86_64", "qemu-user")
    source, build = write(tmp_path / "my project", PROJECT), tmp_path / "my build"
    modules = f"-DCMAKE_MODULE_PATH={archflags('cmake-dir').stdout.strip()}"
    run(need("cmake"), "-G", "Ninja", "-S", source, "-B", build, modules)
    target = ["cmake", "--build", build, "--target", "archflags-verify"]
    done = run(*target, check=False)
    assert done.returncode != 0
    assert re.search(r"core2 +illegal-instruction +needs avx2\nhaswell +passed", done.stdout)

    write(source, {"tests/check.c": "int main(void) { return 0; }"})
    assert re.search(r"core2 +passed\nhaswell +passed", run(*target).stdout)
