"""`archflags build` as a user runs it: its folder, its refusals, and builds that run their code."""

import os
import signal

import pytest

from archflags.binary.file import open_elf
from archflags.tree.make import Options, make_tree
from support import archflags, fleet_file, need, run, write
from support.interrupting import interrupt
from support.plans import plan_of
from support.trees import build, contents, refusal, tree_of
from support.wheels import FLEET, HERE, LEVEL

APP = {"app.c": LEVEL + '#include <stdio.h>\nint main(void) { printf("%d", LEVEL); }'}
INSTALL = "cc app.c -o $DESTDIR/app"
LIBRARY = "cc -O2 -shared -fPIC lib.c -o $DESTDIR/lib.so"


def test_the_same_inputs_give_the_same_bytes_wherever_they_lie(tmp_path):
    files = APP | {"lib.c": LEVEL + "const char *file = __FILE__; int f(void) { return LEVEL; }"}
    script = f'cc -g "$PWD/app.c" -o $DESTDIR/app; {LIBRARY}'
    first = tree_of(tmp_path / "one", files, script)
    elsewhere = write(tmp_path / "scratch", {".keep": ""})
    second = tree_of(tmp_path / "caf\udce9", files, script, "-j1", env={"TMPDIR": elsewhere})
    assert contents(first) == contents(second)
    assert os.listdir(elsewhere) == [".keep"]
    assert not open_elf(first / "x86_64_v3.lib.so.tier").section(".debug_info")


def test_only_its_own_unchanged_tree_is_replaced(tmp_path):
    out = tree_of(tmp_path, APP, f"{INSTALL}; touch $DESTDIR/old")
    before = contents(out)
    failed = build(tmp_path, APP, "echo broken; false", check=False)
    assert failed.returncode == 2 and "broken" in failed.stderr and contents(out) == before
    tree_of(tmp_path, APP, INSTALL, env={"XDG_CACHE_HOME": tmp_path / "another-cache"})
    assert not (out / "old").exists() and run(out / "app").stdout == str(HERE)
    before = contents(write(out, {"notes.txt": "mine"}))
    assert "notes.txt changed or came in" in build(tmp_path, APP, INSTALL, check=False).stderr
    assert contents(out) == before


@pytest.mark.parametrize(
    ("output", "cause"),
    [(".", "did not make it"), ("/", "did not make it"), ("app.c/x", "not a writable folder")],
)
def test_other_folders_are_refused_before_any_build(tmp_path, output, cause):
    fleet, before = fleet_file(write(tmp_path, APP), FLEET), contents(tmp_path)
    done = archflags("build", fleet, "-o", output, "--", "false", cwd=tmp_path, check=False)
    assert done.returncode == 2 and "building" not in done.stderr
    assert cause in done.stderr or "not a writable" in done.stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_ends_the_builds_and_leaves_nothing(tmp_path, number):
    project = write(tmp_path / "project", APP)
    command = "build", fleet_file(tmp_path, FLEET), "-o", "out", "-j1", "--", "sh", "-c"
    interrupt(tmp_path, number, lambda script: [*command, script], project)
    assert os.listdir(project) == ["app.c"]


@pytest.mark.parametrize(
    ("script", "options", "cause"),
    [
        ("cc app.c", [], "installed nothing under $DESTDIR"),
        ("cc app.c -o server", ["--take", "sever"], "Did you mean server"),
        (":", ["--take", "a/x", "--take", "b/x"], "would both land at x"),
        (":", ["--take", "/etc/hostname"], "lies outside"),
        ("cc -E app.c > $DESTDIR/text", [], "no selector can pick: text"),
    ],
)
def test_mistakes_get_a_message(tmp_path, script, options, cause):
    assert cause in refusal(tmp_path, APP, script, *options)


def test_a_program_that_an_earlier_build_left_is_built_again(tmp_path):
    need("make")
    project = write(tmp_path / "project", APP | {"Makefile": "tool: app.c\n\t$(CC) -s $< -o $@\n"})
    run("make", cwd=project)
    assert run(tree_of(tmp_path, {}, "make", "--take", "tool") / "tool").stdout == str(HERE)


@pytest.mark.parametrize("spelling", ["project", "link"])
def test_paths_of_the_project_in_the_command_lead_into_each_copy(tmp_path, spelling):
    (tmp_path / "link").symlink_to(write(tmp_path / "project", APP))
    project = tmp_path / spelling
    script = (
        f"cd {project}; cc {project}/app.c; prefix={project}; install -D a.out $DESTDIR$prefix/app"
    )
    command = "build", fleet_file(tmp_path, FLEET), "-o../out", "--", "sh", "-c", script
    archflags(*command, cwd=project, env={"PWD": project})
    assert os.listdir(project) == ["app.c"]
    assert run(f"{tmp_path}/out{project}/app").stdout == str(HERE)


@pytest.mark.parametrize("flags", ["", "s -j2 -- OTHER=1"])
def test_a_makefile_that_empties_destdir_installs_nothing_on_this_machine(tmp_path, flags):
    need("make")
    prefix, scratch = tmp_path / "prefix", write(tmp_path / "a b", {".keep": ""})
    files = {
        "Makefile": "DESTDIR =\ninstall:\n\t$(MAKE) -f inner.mk",
        "inner.mk": f"DESTDIR :=\nall: app\n\tinstall -D app '$(DESTDIR){prefix}/app'",
    }
    out = tree_of(
        tmp_path, APP | files, "make install", env={"MAKEFLAGS": flags, "TMPDIR": scratch}
    )
    assert not prefix.exists()
    assert run(f"{out}{prefix}/app").stdout == str(HERE)


def test_a_compiler_that_the_command_names_by_its_path_gets_the_tier(tmp_path):
    command = ["--take=app", "--", need("make"), "app", f"CC={need('gcc')}"]
    archflags(
        "build", fleet_file(tmp_path, FLEET), "-o../out", *command, cwd=write(tmp_path / "p", APP)
    )
    assert run(tmp_path / "out/app").stdout == str(HERE)


def test_code_beyond_its_tier_is_refused(tmp_path):
    files = {"app.c": 'int main(void) { __asm__("vpxord %zmm1, %zmm1, %zmm1"); }'}
    said = refusal(tmp_path, files, INSTALL, status=1)
    assert " app, on " in said and "avx512f" in said


ROW = LEVEL + "struct row { char tag[8 * LEVEL]; int value; };\n"


GETTER = ROW + "int get(struct row *r) { return r->value; }"
STRIPPED = "cc -O2 -fPIC -c lib.c; cc -shared -s lib.o -o $DESTDIR/lib.so"


@pytest.mark.parametrize(
    ("source", "script", "cause"),
    [
        (GETTER, LIBRARY, " row "),
        (GETTER, STRIPPED, " row "),
        ("#ifndef __AVX2__\nint narrow(void) { return 1; }\n#endif\n", LIBRARY, "lacks narrow"),
        (LEVEL + "char table[LEVEL];", LIBRARY, "table"),
    ],
    ids=["layout", "stripped", "function", "variable"],
)
def test_a_library_whose_interface_differs_is_refused(tmp_path, source, script, cause):
    said = refusal(tmp_path, {"lib.c": '#include "lib.h"', "lib.h": source}, script)
    assert cause in said and "--from-baseline 'lib.so'" in said


def test_such_a_library_can_stay_at_the_baseline_with_its_users(tmp_path):
    files = APP | {"lib.c": LEVEL + "char table[LEVEL];"}
    script = f"""{LIBRARY}; cc app.c -o $DESTDIR/free
    {INSTALL} -Wl,--no-as-needed,-rpath,'$ORIGIN' -L$DESTDIR -l:lib.so"""
    out = tree_of(tmp_path, files, script, "--from-baseline", "lib.so")
    assert (run(out / "app").stdout, run(out / "free").stdout) == ("1", str(HERE))


def test_a_tier_whose_library_lacks_a_symbol_is_refused(tmp_path):
    source = "int absent(void);\nint f(void) {\n#ifdef __AVX2__\nreturn absent();\n#endif\n}"
    assert "lib.so needs absent" in refusal(tmp_path, {"lib.c": source}, LIBRARY)


GENERATOR = """#include <stdio.h>
int main(void) {
#ifdef __TBM__
    __asm__("blcfill %eax, %eax");
#endif
    printf("#define MADE %d\\n", VALUE);
}"""
GENERATED = {"gen.c": LEVEL + GENERATOR, "app.c": '#include "made.h"\nint main() { return MADE; }'}
UNRUNNABLE = FLEET + "dispatch: {tiers: [x86-64-v3+tbm, x86-64-v3]}"


@pytest.mark.parametrize("linking", ["", "-static"])
def test_the_baselines_generator_stands_in(tmp_path, linking):
    script = f"cc {linking} -DVALUE=5 gen.c -o gen; env -i ./gen > made.h; {INSTALL}"
    said = build(tmp_path, GENERATED, script, "--strict", fleet=UNRUNNABLE).stderr
    assert said.count("x86-64-v3+tbm: built in") == 1 and "standing in" in said


def test_also_where_the_build_does_not_say_what_it_died_of(tmp_path):
    script = f"cc -DVALUE=5 gen.c -o gen; sh -c './gen || exit 1' > made.h 2>&-; {INSTALL}"
    assert "standing in" in build(tmp_path, GENERATED, script, "--strict", fleet=UNRUNNABLE).stderr


def test_a_fault_behind_the_generator_is_not_taken_for_this_machines(tmp_path):
    files = GENERATED | {"app.c": "#ifdef __TBM__\n#error broken\n#endif\nint main() {}"}
    script = f"cc -DVALUE=5 gen.c -o gen; ./gen; {INSTALL}"
    assert "#error broken" in refusal(tmp_path, files, script, fleet=UNRUNNABLE)


def test_a_generator_whose_output_depends_on_the_tier_has_no_stand_in(tmp_path):
    script = f"cc -DVALUE=LEVEL gen.c -o gen; ./gen > made.h; {INSTALL}"
    said = refusal(tmp_path, GENERATED, script, "--strict", fleet=UNRUNNABLE, status=1)
    assert "made.h differs between tiers" in said and "x86-64-v3+tbm was left out" in said


def test_a_generator_runs_under_qemu_where_that_has_the_features(tmp_path, monkeypatch, capfd):
    need("qemu-x86_64", "qemu-user")
    # This machine poses as an old one. qemu has 3DNow, and no CPU since 2011 does.
    plan = plan_of(tmp_path, FLEET)
    monkeypatch.setattr("archflags.tiers.builder.this_host", lambda: plan.fleet.hosts[-1])
    generator = GENERATOR.replace("__TBM__", "__AVX2__").replace("blcfill %eax, %eax", "femms")
    monkeypatch.chdir(write(tmp_path / "project", GENERATED | {"gen.c": LEVEL + generator}))
    script = f"cc -DVALUE=LEVEL gen.c -o gen; ./gen > made.h; {INSTALL}"
    make_tree(plan, ["sh", "-ec", script], tmp_path / "out", Options(strict=True))
    assert "under qemu" in capfd.readouterr().err
    assert run(tmp_path / "out/app", check=False).returncode == HERE


@pytest.mark.parametrize("compiler", ["$CC", "CACHE cc"])
def test_ccache_is_reused_and_keeps_the_tiers_apart(tmp_path, compiler):
    ccache = need("ccache")
    variables = {
        "CC": "ccache cc",
        "CCACHE_DIR": tmp_path / "cache",
        "CCACHE_COMPILERCHECK": "none",
    }
    compile_one = f"{compiler.replace('CACHE', ccache)} -c $name.c"
    script = f"for name in app other; do {compile_one}; done; cc app.o other.o -o $DESTDIR/app"
    for value in (1, 2):
        run(ccache, "--zero-stats", env=variables)
        out = tree_of(tmp_path, APP | {"other.c": f"int other = {value};"}, script, env=variables)
        assert run(out / "app").stdout == str(HERE)
        assert run(out / "app", env={"ARCHFLAGS_TIER": "x86-64"}).stdout == "1"
    counts = dict(map(str.split, run(ccache, "--print-stats", env=variables).stdout.splitlines()))
    assert int(counts["direct_cache_hit"]) + int(counts["preprocessed_cache_hit"]) >= 2


def test_the_users_of_a_library_without_a_selector_follow_it_only_if_they_must(tmp_path):
    unopenable = """__thread char large[512] __attribute__((tls_model("initial-exec")));
    char first(void) { return large[LEVEL]; }"""
    row = ROW.replace("8 * LEVEL", "SIZE")
    getter = "#if LEVEL > 1 && RENAMED\n#define get wide_get\n#endif\nint get(struct row *r)"
    files = {
        "lib.c": f"{row}{getter} {{ return r->value; }} {unopenable}",
        "app.c": f"""{row}{getter}; void *dlopen(const char *, int), *dlsym(void *, const char *);
        int main() {{ return ((__typeof__(get) *)GET)(&(struct row){{{{0}}, 7}}) + LEVEL; }}""",
    }
    script = """pair() {
        cc -shared -fPIC $2 lib.c -o $DESTDIR/lib$1.so
        cc $2 app.c -o $DESTDIR/$1 -Wl,-rpath,'$ORIGIN' -L$DESTDIR "-DGET=${3:-get}" ${4:--l$1}
    }
    pair same -DSIZE=8; pair wider -DSIZE=8*LEVEL; pair renamed '-DSIZE=8 -DRENAMED'
    pair opener -DSIZE=8*LEVEL 'dlsym(dlopen("libopener.so", 1), "get")' -ldl"""
    out = tree_of(tmp_path, files, script)
    levels = {"same": HERE, "wider": 1, "renamed": 1, "opener": 1}
    assert {name: run(out / name, check=False).returncode - 7 for name in levels} == levels


def test_a_template_that_the_library_instantiates_is_part_of_its_interface(tmp_path):
    header = LEVEL + "template <class T> struct Row { T tag[8 * LEVEL], value; T get(); };"
    source = """#include "lib.h"
    template <class T> T Row<T>::get() { return value; }
    template struct Row<int>;
    int version() { return 1; }"""
    script = "c++ -O2 -shared -fPIC lib.cc -o $DESTDIR/lib.so; cp lib.h $DESTDIR"
    assert "Row<int> takes" in refusal(tmp_path, {"lib.h": header, "lib.cc": source}, script)


USER = {
    "lib.c": LEVEL + "int level(void) { return LEVEL; }",
    "app.c": "int level(void); int main(void) { return level(); }",
}


def test_a_run_path_into_destdir_leads_into_the_tree(tmp_path):
    script = f"""mkdir $DESTDIR/lib; {LIBRARY}; mv $DESTDIR/lib.so $DESTDIR/lib
    {INSTALL} -L$DESTDIR/lib -l:lib.so -Wl,-rpath,$DESTDIR/lib"""
    assert run(tree_of(tmp_path, USER, script) / "app", check=False).returncode == HERE


def test_a_library_that_is_linked_by_its_path_in_the_copy_is_refused(tmp_path):
    said = refusal(tmp_path, USER, f"{LIBRARY}; {INSTALL} $DESTDIR/lib.so")
    assert "app names lib.so by its path" in said


def test_a_symbol_version_that_is_the_librarys_name(tmp_path):
    script = f"""{LIBRARY} -Wl,--default-symver,-soname,lib-5.3.so; ln -s lib.so $DESTDIR/lib-5.3.so
    {INSTALL} $DESTDIR/lib.so -Wl,-rpath,'$ORIGIN'"""
    done = run(tree_of(tmp_path, USER, script) / "app", check=False)
    assert (done.returncode, done.stderr) == (HERE, "")


def test_taking_out_added_debug_information_takes_nothing_else(tmp_path):
    script = f"""{INSTALL} -fPIC; cp $DESTDIR/app $DESTDIR/edited; echo payload >> $DESTDIR/app
    {need("patchelf")} --set-rpath /{"long" * 2000} $DESTDIR/edited"""
    out = tree_of(tmp_path, APP, script)
    assert run(out / "edited").stdout == str(HERE)
    assert (out / "x86_64_v3.app.tier").read_bytes().endswith(b"payload\n")
