"""programs/cxx checks inline code, vtables, singletons and exceptions, and prints its tier."""

import pytest

from support import SIGILL, need, qemu, run, write
from support.dispatching import copy_program, dispatch, link, output_on, symbols

CPUS = ("core2duo", "Dhyana")
STANDARD = "-std=c++17"


@pytest.fixture(
    scope="module",
    params=["g++-11 -O2", "g++-12 -O0 -g", "g++-12 -O3", "clang++-14 -O0", "clang++-19 -O2 -g"],
)
def built(request, tmp_path_factory):
    """Two dispatched objects and a plain caller."""
    compiler, *flags = [*request.param.split(), STANDARD, "-fPIC"]
    folder = copy_program("cxx", tmp_path_factory.mktemp("cxx"))
    for name in ("one", "two"):
        dispatch(folder, f"{name}.cpp", flags=flags, compiler=compiler, out=f"{name}.o")
    run(compiler, *flags, "-c", "main.cpp", cwd=folder)
    return folder, compiler


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
@pytest.mark.parametrize("order", ["one.o two.o main.o", "main.o two.o one.o"])
def test_any_linker_in_any_order(built, linker, order):
    folder, compiler = built
    need(f"ld.{linker}", linker if linker == "lld" else "binutils")
    program = link(folder, *order.split(), f"-fuse-ld={linker}", compiler=compiler)
    assert [output_on(cpu, program) for cpu in CPUS] == ["1", "3"]


def test_as_a_shared_library(built):
    folder, compiler = built
    library = link(folder, "-shared", "one.o", "two.o", compiler=compiler, out="libone.so")
    program = link(folder, "main.o", library, compiler=compiler)
    assert [output_on(cpu, program) for cpu in CPUS] == ["1", "3"]


def test_several_sources_in_one_object_with_a_static_lto_caller(tmp_path):
    copy_program("cxx", tmp_path)
    dispatch(tmp_path, "one.cpp", "two.cpp", flags=["-O2", STANDARD], compiler="g++")
    program = link(
        tmp_path, "out.o", "main.cpp", STANDARD, "-O2", "-flto", "-static", compiler="g++"
    )
    assert [output_on(cpu, program) for cpu in CPUS] == ["1", "3"]
    assert "tier() [clone .x86_64_v3]" in run("nm", "-C", program).stdout
    # So that it is one even among libraries that are opened with RTLD_LOCAL.
    assert symbols(tmp_path / "out.o")["inline_counter"] == "u"


def test_without_dispatch_a_high_tiers_inline_function_wins(tmp_path):
    caller = '#include "api.h"\nint initialised;\nint main() { return inline_level(); }'
    write(copy_program("cxx", tmp_path), {"caller.cpp": caller})
    run(need("g++"), STANDARD, "-march=x86-64-v3", "-c", "two.cpp", cwd=tmp_path)
    program = link(tmp_path, STANDARD, "two.o", "caller.cpp", compiler="g++")
    assert qemu("core2duo", program).returncode == SIGILL


def test_the_standard_library(tmp_path):
    source = """
        #include <functional>
        #include <memory>
        #include <string>
        #include "level.h"
        std::string greeting = std::string(40, 'x') + std::to_string(level());
        std::function<int()> later() {
          return [kept = std::make_shared<std::string>("y")] { return level() * kept->size(); };
        }
    """
    caller = """
        #include <cstdio>
        #include <functional>
        #include <string>
        extern std::string greeting;
        std::function<int()> later();
        int main() { std::printf("%s %d", greeting.c_str() + 39, later()()); }
    """
    write(copy_program("cxx", tmp_path), {"lib.cpp": source, "caller.cpp": caller})
    dispatch(tmp_path, "lib.cpp", flags=["-O0"], compiler="g++")
    program = link(tmp_path, "out.o", "caller.cpp", compiler="g++")
    assert [output_on(cpu, program) for cpu in CPUS] == ["x1 1", "x3 3"]
