"""Trees and wheels with tiers: which one each host gets, with or without their records."""

import shutil

import pytest

from archflags.audit.report import text_report
from archflags.isa.levels import Target
from archflags.runtime.selection import cpu_code
from support import run
from support.binaries import LOOP, V1, V2, V3, V4, audited, build, host, wheel
from support.trees import tree_of

FILES = {
    "k.c": LOOP,
    "main.c": LOOP.replace("top", "own") + "int main(int n) { return top(&n, 1) != own(&n, n); }",
}
SCRIPT = """
mkdir -p "$DESTDIR/bin" "$DESTDIR/lib"
cc -O3 -shared -fPIC k.c -o "$DESTDIR/lib/libk.so" -Wl,-soname,libk.so
cc -O3 -w -std=gnu89 main.c -o "$DESTDIR/bin/app" "$DESTDIR/lib/libk.so" '-Wl,-rpath,$ORIGIN/../lib'
"""
HOSTS = [host(level, os="debian-13") for level in (V2, V3, V4)]
#: What matters of the selectors that carried no note.
FIRST_SELECTOR = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
%s
static const char *const files[] = {%s};
void *PyInit_m(void) {
    Dl_info self;
    return dladdr(files, &self) ? dlopen(files[archflags_best_tier()], RTLD_NOW) : 0;
}
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return tree_of(
        tmp_path_factory.mktemp("tree"), FILES, SCRIPT, fleet="hosts: [nehalem, haswell]"
    )


@pytest.fixture
def tree(built, tmp_path):
    return shutil.copytree(built, tmp_path / "out", symlinks=True)


def by_host(found):
    return [max(one.outcomes[at].verdict == "fails" for one in found.results) for at in range(3)]


def test_each_host_gets_its_tier(tree, tmp_path):
    run("tar", "-cf", tmp_path / "out.tar", "-C", tree, ".")
    for path in (tree, tree / "bin/app", tmp_path / "out.tar"):
        found = audited(path, hosts=HOSTS)
        assert found.verdict == "ok"
        assert f"Tier {V2} on {V2}.\nTier {V3} on {V3}, {V4}." in text_report(
            found, lambda text, _: text
        )
    (below,) = audited(tree / "bin/app", hosts=[host(V1)]).results[0].outcomes
    assert below.verdict == "fails" and f"lowest tier is {V2}" in below.findings[0].cause


def test_a_missing_tier_file(tree):
    (tree / "bin/x86_64_v3.app.tier").unlink()
    assert audited(tree, hosts=HOSTS).verdict == "unknown"
    (tree / "lib/x86_64_v3.libk.so.tier").unlink()
    assert by_host(audited(tree, hosts=HOSTS)) == [False, True, True]
    assert run(tree / "bin/app", env={"ARCHFLAGS_TIER": V2}).returncode == 0


def test_a_package_whose_selectors_have_no_note(tmp_path):
    targets = [Target.parse(name) for name in (f"{V3}+aes", V3, V1)]
    names = ["x86_64_v3_plus.m.so.tier", "x86_64_v3.m.so.tier", "x86_64.m.so.tier"]
    source = FIRST_SELECTOR % (cpu_code(targets), ", ".join(f'"{name}"' for name in names))
    members = {"p/m.so": build(tmp_path / "p/m.so", source, "-O1", "-s")}
    for name, target in zip(names, targets, strict=True):
        extra = "int absent(void); int f(void) { return absent(); }" * bool(target.extras)
        members[f"p/{name}"] = build(tmp_path / "p" / name, LOOP + extra, f"-march={target.level}")
    with_aes = host(V3, name="aes")._replace(features=targets[0].features)
    for path in (tmp_path / "p/m.so", wheel(tmp_path / "p.whl", members)):
        outcomes = audited(path, hosts=[host(V2), host(V3), with_aes]).results[0].outcomes
        assert [(one.tiers, one.verdict) for one in outcomes] == [
            ((V1,), "ok"),
            ((V3,), "ok"),
            ((f"{V3}+aes",), "likely-fails"),
        ]
        assert "uses absent, which nothing" in outcomes[2].findings[0].cause
    assert audited(tmp_path / "p", hosts=[host(V1), host(V3)]).verdict == "ok"
