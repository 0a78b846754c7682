"""`archflags tune` on projects whose cost the build decides, by factors that no noise can hide."""

import json
import os
import signal

import pytest

from archflags.plan.tuning import MARK, read_tunings
from support import archflags, need, write
from support.interrupting import interrupt

FLEET = "hosts: [core2, nehalem]\ndispatch: {tuning: tuning.yaml}\n"
BUILD = "sh", "-c", "$CC -O2 *.c -o program"
NAPS = """#include <stdio.h>
#include <unistd.h>
int main(void) {
#if QUICK
  usleep(2000);
#else
  usleep(70000);
#endif
#if WRONG
  puts("sum 43");
#else
  puts("sum 42");
#endif
}
"""


def napping(folder, quick, wrong="0", fleet=FLEET):
    source = NAPS.replace("QUICK", quick).replace("WRONG", wrong)
    return write(folder, {"main.c": source, "fleet.yaml": fleet})


def tune(folder, *options, bench="./program", build=BUILD, **more):
    common = "-o", "tuning.yaml", "--bench", bench, "--max-noise", "1000"
    return archflags("tune", "fleet.yaml", *common, *options, "--", *build, cwd=folder, **more)


def spinning(name, quick):
    return f"""void {name}(void) {{
#if !({quick})
  for (volatile long i = 0; i < 40000000; i++) {{}}
#endif
}}
"""


def test_each_hot_source_gets_its_own_compiler_and_recipe(tmp_path):
    files = {
        "a.c": spinning("a", "defined __clang__"),
        "b.c": spinning("b", "defined __NO_TRAPPING_MATH__ && !defined __clang__"),
        "main.c": "void a(void), b(void); int main(void) { a(); b(); }",
        "fleet.yaml": "hosts: [nehalem]",
    }
    stripping = "sh", "-c", "$CC -O2 -s *.c -o program && strip program"
    tune(write(tmp_path, files), "--builds", "8", "--compiler", need("clang-19"), build=stripping)
    (tuning,) = read_tunings(tmp_path / "tuning.yaml")
    a, b = (tuning.sources.get(name, tuning.rest) for name in ("a.c", "b.c"))
    assert a.use.family == "clang"
    assert (b.use, "no-traps" in b.recipes) == (None, True)
    assert (tuning.compiler.family, bool(tuning.cpu)) == ("gcc", True)
    assert sorted(os.listdir(tmp_path)) == sorted([*files, "tuning.yaml"])


def test_the_report_says_what_a_tier_is_worth_and_builds_write_only_into_copies(tmp_path):
    project, prefix = napping(tmp_path / "project", "defined __SSE4_2__"), tmp_path / "prefix"
    rules = f"DESTDIR =\nall:\n\t$(CC) main.c -o program\n\tinstall -D program $(DESTDIR){prefix}/p"
    build = need("make"), "-C", write(project, {"Makefile": rules}), f"CC={need('gcc')}"
    bench = f"$DESTDIR{prefix}/p"
    done = tune(project, "--builds", "4", "--format", "json", bench=bench, build=build)
    assert not prefix.exists() and not (project / "program").exists()
    report = json.loads(done.stdout)
    tier, baseline = report["tiers"]
    assert (tier["name"], tier["machines"], tier["worth_shipping"]) == ("x86-64-v2", 1, True)
    assert tier["vs_baseline"] > 2 > tier["vs_native"] > 0.5 > baseline["vs_native"]
    assert 1000 < tier["bytes"] < 20000
    assert report["builds"] <= 4
    assert "[2/4 builds" in done.stderr


def test_a_slower_tier_is_not_worth_shipping_and_fusing_shows_its_change(tmp_path):
    fleet = "hosts: [core2, haswell, knl]\ndispatch: {tiers: [x86-64-v3, x86-64-v4+amx-tile+xop]}"
    source = """#include <stdio.h>
#include <unistd.h>
volatile float x = 1.1f, y = -1.21f;
int main(void) {
#ifdef __AVX2__
  usleep(20000);
#endif
  printf("%a\\n", x * x + y);
}"""
    done = tune(write(tmp_path, {"main.c": source, "fleet.yaml": fleet}), "--builds", "4")
    assert "no: 0." in done.stdout
    assert "not measured" in done.stdout
    assert "and change the result: `0x" in done.stdout
    assert "another result than the baseline" not in done.stdout


def test_a_recipe_that_changes_the_result_is_rejected(tmp_path):
    napping(tmp_path, *["defined __NO_TRAPPING_MATH__"] * 2, fleet="hosts: [nehalem]")
    done = tune(tmp_path, "--builds", "5", bench="./program; date +%N")
    assert "rejected no-traps, as it changes the result: `sum 42` became `sum 43`" in done.stdout
    assert "no-traps" not in (tmp_path / "tuning.yaml").read_text()


def test_a_check_reads_a_result_that_is_not_printed(tmp_path):
    napping(tmp_path, "1", "defined __NO_TRAPPING_MATH__", fleet="hosts: [nehalem]")
    done = tune(tmp_path, "--builds", "5", "--check", "cat out", bench="./program >out; mktemp -u")
    assert "rejected no-traps" in done.stdout


def test_code_that_could_notice_a_recipe_does_not_get_it(tmp_path):
    napping(tmp_path, "1", "defined __NO_TRAPPING_MATH__", fleet="hosts: [nehalem]")
    done = tune(write(tmp_path, {"trap.h": "#include <fenv.h>"}), "--builds", "5")
    assert "no-traps was not tried: trap.h mentions fenv" in done.stdout
    assert "rejected no-traps" not in done.stdout


EARLIER = f"""{MARK}
tiers:
  - {{tier: x86-64-v4, compiler: gcc 12.2, cpu: New, recipes: [width-256]}}
  - {{tier: x86-64, compiler: gcc 12.2, cpu: Old, recipes: [unroll]}}
"""


def test_a_run_adds_its_tiers_to_those_of_other_hosts(tmp_path):
    write(napping(tmp_path, "defined __NO_TRAPPING_MATH__"), {"tuning.yaml": EARLIER})
    new, old = read_tunings(tmp_path / "tuning.yaml")
    # Only a copy's first run prints this.
    tune(tmp_path, "--builds", "6", bench="[ -f input ] || echo making | tee input; ./program")
    first, ours, last = read_tunings(tmp_path / "tuning.yaml")
    assert (first, last) == (new, old)
    assert (ours.tier.name, "no-traps" in ours.rest.recipes) == ("x86-64-v2", True)


def test_a_run_starts_from_the_choices_in_the_file(tmp_path):
    earlier = f"{MARK}\ntiers: [{{tier: x86-64-v2, compiler: gcc 12, recipes: no-errno}}]"
    napping(tmp_path, "defined __NO_MATH_ERRNO__", fleet="hosts: [nehalem]")
    tune(write(tmp_path, {"tuning.yaml": earlier}), "--builds", "4")
    (tuning,) = read_tunings(tmp_path / "tuning.yaml")
    assert tuning.rest.recipes == ("no-errno",)


def test_a_noisy_machine_changes_nothing(tmp_path):
    write(napping(tmp_path, "1"), {"tuning.yaml": EARLIER})
    bench = "./program; if [ -f odd ]; then rm odd; sleep 0.1; else touch odd; fi"
    done = tune(tmp_path, "--max-noise", "25", bench=bench)
    assert "too noisy" in done.stdout
    assert (tmp_path / "tuning.yaml").read_text() == EARLIER


@pytest.mark.parametrize(
    ("options", "more", "cause"),
    [
        (["-o", "fleet.yaml"], {}, "`archflags tune` did not write it"),
        (["-o", "main.c/x"], {}, "not a writable folder"),
        (["--builds", "2"], {}, "the report alone takes 4 builds"),
        (["--compare", "("], {}, "not a regular expression"),
        (["--compiler", "no-such-cc"], {}, "cannot run no-such-cc"),
        ([], {"bench": "echo broken >&2; exit 3"}, "exited with status 3 at x86-64-v2\n  broken"),
        ([], {"build": ["sh", "-c", "echo broken; false"]}, "x86-64-v2 failed:\n  broken"),
        (["--minutes", "0.03"], {"bench": "sleep 100"}, "does not fit in the budget"),
        (["--minutes", "0.03"], {"build": ["sleep", "100"]}, "does not fit in the budget"),
    ],
)
def test_bad_input_is_a_plain_error(tmp_path, options, more, cause):
    done = tune(napping(tmp_path, "1"), *options, check=False, timeout=60, **more)
    assert done.returncode == 2
    assert cause in done.stderr
    assert sorted(os.listdir(tmp_path)) == ["fleet.yaml", "main.c"]


def test_a_signal_leaves_no_process_and_no_file(tmp_path):
    project, command = napping(tmp_path / "project", "1"), ("tune", "fleet.yaml", "-o", "t.yaml")
    interrupt(tmp_path, signal.SIGTERM, lambda bench: [*command, "--bench", bench, "true"], project)
    assert sorted(os.listdir(project)) == ["fleet.yaml", "main.c"]
