"""Which tiers are built and stored, and with what flags."""

import shutil

import pytest

from archflags.plan.resolve import load_plan
from archflags.toolchain.buildable import buildable_tiers
from support import archflags, fleet_file, need, run, write
from support.dispatching import FLEET, LEVEL_H, SMALL_FLEET, dispatch, link, output_on, symbols

SOURCES = {
    "level.h": LEVEL_H,
    "tier.c": '#include "level.h"\nint tier(void) { return level(); }\n',
    "main.c": '#include <stdio.h>\nint tier(void);\nint main(void) { printf("%d", tier()); }\n',
}
EXTRAS = """
hosts: [core2, haswell]
dispatch: {tiers: [x86-64-v3, x86-64-v4+avx512vnni+avx512fp16, x86-64-v3+avxvnni]}
"""


def built_for(folder, command, *flags):
    targets, messages = buildable_tiers(load_plan(fleet_file(folder, EXTRAS)), command, flags)
    return [target.name for target in targets], "\n".join(messages)


def test_an_old_compiler_loses_extras(tmp_path):
    assert built_for(tmp_path, [need("gcc-12")])[1] == ""
    names, messages = built_for(tmp_path, [need("gcc-11")])
    assert names == ["x86-64-v4+avx512vnni", "x86-64-v3+avxvnni", "x86-64-v3", "x86-64"]
    assert "cannot build avx512fp16" in messages and "becomes x86-64-v4+avx512vnni" in messages


def test_an_old_assembler_drops_tiers(tmp_path):
    refusing = "-march=generic64+avx2+fma+bmi+bmi2+f16c+movbe+lzcnt+popcnt"
    write(
        tmp_path, {"old/as": f'#!/bin/sh\nexec {shutil.which("as")} {refusing} "$@"\n', **SOURCES}
    )
    (tmp_path / "old/as").chmod(0o755)
    names, messages = built_for(tmp_path, ["gcc"], "-B", str(tmp_path / "old"))
    assert names == ["x86-64-v3", "x86-64"] and messages.count("is dropped") == 2
    assert "is dropped" in dispatch(tmp_path, "tier.c", flags=["-Bold"], fleet=EXTRAS).stderr
    assert output_on("Haswell", link(tmp_path, "main.c", "out.o")) == "3"


def test_identical_tiers_are_stored_once(tmp_path):
    source = "int tier(void) {\n#ifdef __AVX2__\nreturn 3;\n#endif\nreturn 1; }"
    dispatch(write(tmp_path, {**SOURCES, "tier.c": source}), "tier.c", fleet=FLEET)
    stored = {name for name in symbols(tmp_path / "out.o") if name.startswith("tier.")}
    assert stored == {"tier.x86_64", "tier.x86_64_v3"}
    program = link(tmp_path, "main.c", "out.o")
    assert [output_on(cpu, program) for cpu in ("Nehalem", "Haswell")] == ["1", "3"]


@pytest.mark.parametrize("fleet", [FLEET, "hosts: [haswell]"])
def test_one_variant_needs_no_stub(tmp_path, fleet):
    dispatch(write(tmp_path, {"tier.c": "int tier(void) { return 7; }"}), "tier.c", fleet=fleet)
    code = {name for name, kind in symbols(tmp_path / "out.o").items() if kind != "a"}
    assert code == {"tier"}


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [("gcc -march=nocona -mtune=haswell", []), ("gcc", ["-march=native"]), ("gcc", ["@flags"])],
)
def test_a_tier_replaces_any_march(tmp_path, compiler, flags):
    write(tmp_path, {**SOURCES, "flags": "-O1 -march=haswell\n"})
    dispatch(tmp_path, "tier.c", compiler=compiler, flags=flags)
    program = link(tmp_path, "main.c", "out.o")
    assert [output_on(cpu, program) for cpu in ("core2duo", "Haswell")] == ["1", "3"]


def test_objects_of_different_fleets_in_one_program(tmp_path):
    main = SOURCES["main.c"].replace("tier())", "10 * tier() + other())")
    main = "int other(void);\n" + main
    write(tmp_path, {**SOURCES, "main.c": main})
    dispatch(tmp_path, "tier.c", fleet="hosts: [core2, nehalem]")
    dispatch(tmp_path, "tier.c", flags=["-Dtier=other"], out="other.o")
    program = link(tmp_path, "main.c", "out.o", "other.o")
    assert [output_on(cpu, program) for cpu in ("Nehalem", "Haswell")] == ["21", "23"]


def test_make_under_exec_with_a_header_of_one_tier(tmp_path):
    rules = """
program: main.c out.o ; $(CC) -march=native $^ -o $@
out.o: tier.c ; archflags dispatch fleet.yaml $< -o $@ -- -O2 -MMD -MP
-include out.d
"""
    source = '#ifdef __AVX2__\n#include "fast.h"\n#else\n#define FAST 1\n#endif\n'
    source += "int tier(void) { return FAST; }"
    write(tmp_path, {**SOURCES, "tier.c": source, "Makefile": rules})
    fleet = fleet_file(tmp_path, SMALL_FLEET)
    for value in "38":
        write(tmp_path, {"fast.h": f"#define FAST {value}"})
        archflags("exec", fleet, "--", need("make"), cwd=tmp_path)
        outputs = [output_on(cpu, tmp_path / "program") for cpu in ("core2duo", "Haswell")]
        assert outputs == ["1", value]


def test_the_same_bytes_each_time_and_each_warning_once(tmp_path):
    write(tmp_path, {**SOURCES, "tier.c": SOURCES["tier.c"] + "static int unused;\n"})
    result = dispatch(tmp_path, "tier.c", flags=["-Wall", "-g"])
    first = (tmp_path / "out.o").read_bytes()
    assert result.stderr.count("warning:") == 1
    dispatch(tmp_path, "tier.c", flags=["-Wall", "-g"])
    assert (tmp_path / "out.o").read_bytes() == first


def test_sanitisers_and_coverage(tmp_path):
    flags = ["-fsanitize=address,undefined", "--coverage"]
    dispatch(write(tmp_path, SOURCES), "tier.c", flags=flags)
    program = link(tmp_path, "main.c", "out.o", *flags)
    capped = {"ARCHFLAGS_TIER": "x86-64", "ASAN_OPTIONS": "detect_leaks=0"}
    assert run(program, env=capped).stdout == "1"
    assert [path.name for path in tmp_path.glob("out.o.tiers/*.gcda")] == ["x86_64-0-tier.gcda"]


def test_a_source_knows_its_tier(tmp_path):
    source = "const char *tier(void) { return ARCHFLAGS_TIER_NAME; }"
    main = "#include <stdio.h>\nconst char *tier(void); int main(void) { puts(tier()); }"
    dispatch(write(tmp_path, {"tier.c": source, "main.c": main}), "tier.c")
    program = link(tmp_path, "main.c", "out.o")
    assert [output_on(cpu, program) for cpu in ("core2duo", "Haswell")] == ["x86-64", "x86-64-v3"]
