"""Bundled libraries follow the tier, with one copy of their state."""

import json
import sys

import pytest

from archflags.runtime.manifest import MANIFEST
from support import need, run, write
from support.wheels import HERE, LEVEL, Site, fused, module, tier_files

CORE = (
    LEVEL
    + "int deep(void); int calls; int core(void) { return 100 * ++calls + 10 * LEVEL + deep(); }"
)
SOURCES = {
    "deep.c": LEVEL + "int deep(void) { return LEVEL; }",
    "core.c": CORE,
    "a.c": module("a", "core()", "int core(void); int shared = LEVEL;"),
    "b.c": module("b", "core()", "int core(void);"),
    "c.c": module("c", "shared", "extern int shared;"),
    "tool.c": '#include <stdio.h>\nint core(void); int main(void) { printf("%d", core()); }',
    "plugin.c": LEVEL + "int plugin(void) { return LEVEL; }",
}
# libdeep has no SONAME, and is found only through the RPATH of what loads libcore.
LIBRARIES = """
mkdir pkg/lib
$SO $S/deep.c -o pkg/lib/libdeep.so
$SO $S/core.c -o pkg/lib/libcore.so.1 -Wl,-soname,libcore.so.1 -Lpkg/lib -ldeep
LINK='-Lpkg/lib -l:libcore.so.1 -Wl,--disable-new-dtags,-rpath,$ORIGIN/lib,-rpath-link,pkg/lib'
$SO $S/a.c -o pkg/a$EXT $LINK
$SO $S/b.c -o pkg/b$EXT $LINK
"""
TOOL = "$CC $S/tool.c -o pkg/tool $LINK\n"
OTHERS = """
$SO $S/c.c -o pkg/c$EXT -Lpkg -l:a$EXT -Wl,-rpath,'$ORIGIN'
$SO $S/plugin.c -o pkg/libplugin.so
"""
BOTH = "import pkg.a, pkg.b; print(pkg.a.value(), pkg.b.value())"
OPENS = """import ctypes
def library():
    ctypes.CDLL(__path__[0] + "/lib/libdeep.so", ctypes.RTLD_GLOBAL)
    return ctypes.CDLL(__path__[0] + "/lib/libcore.so.1")
"""


def counts(level):
    return f"1{level}{level} 2{level}{level}"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("layout")
    return fused(folder, SOURCES, LIBRARIES + TOOL + OTHERS, {"pkg/__init__.py": ""})


@pytest.fixture(scope="module")
def site(wheel):
    return Site(wheel)


@pytest.mark.parametrize(("cpu", "level"), [(None, HERE), ("core2duo", 1)])
def test_two_extensions_share_their_tiers_libraries(site, cpu, level):
    assert site.output(BOTH, cpu) == counts(level)


def test_an_extension_links_to_the_same_tier_of_another(site):
    code = "import pkg.c, pkg.a; print(pkg.c.value(), open('/proc/self/maps').read())"
    value, *maps = site.output(code).split()
    assert int(value) == HERE
    assert len({word for word in maps if ".a.cpython" in word}) == 1


def test_a_program_and_a_library_opened_by_path_get_the_tier_too(site):
    assert run(site.folder / "pkg/tool").stdout == f"1{HERE}{HERE}"
    code = "import ctypes, pkg; print(ctypes.CDLL(pkg.__path__[0] + '/libplugin.so').plugin())"
    assert site.output(code) == str(HERE)


def test_a_library_that_is_already_loaded_is_not_loaded_again(site):
    code = """import ctypes, pkg
ctypes.CDLL(pkg.__path__[0] + "/lib/libdeep.so", ctypes.RTLD_GLOBAL)
"""
    assert site.output(code + BOTH) == counts(HERE)


def test_a_cap_between_two_imports_leaves_one_copy(site):
    code = "import os, pkg.a; os.environ['ARCHFLAGS_TIER'] = 'x86-64'; "
    assert site.output(code + BOTH) == counts(HERE)


def test_the_manifest_lists_what_each_tier_loads(wheel, site):
    tiers = json.loads((site.folder / "demo-1.dist-info" / MANIFEST).read_bytes())["tiers"]
    assert [tier["name"] for tier in tiers] == ["x86-64-v3", "x86-64"]
    assert sorted(name for tier in tiers for name in tier["files"]) == tier_files(wheel)
    assert "pkg/lib/x86_64_v3.libcore.so.1.tier" in tiers[0]["files"]


@pytest.mark.parametrize("tool", ["", TOOL])
def test_a_linked_library_that_the_package_also_opens_has_one_state(tmp_path, tool):
    script = LIBRARIES.replace("-ldeep", "-ldeep -Wl,-rpath,'$ORIGIN'") + tool
    site = Site(fused(tmp_path, SOURCES, script, {"pkg/__init__.py": OPENS}))
    after = "import pkg.a; print(pkg.a.value(), pkg.library().core())"
    before = "import pkg; first = pkg.library().core(); import pkg.a; print(first, pkg.a.value())"
    assert site.output(after) == site.output(before) == counts(HERE)


@pytest.mark.parametrize("link", ["", "-Lpkg -ldeep"])
def test_a_library_that_is_preloaded_in_place_of_a_search_path(tmp_path, link):
    sources = SOURCES | {"a.c": module("a", "10 * LEVEL + deep()", "int deep(void);")}
    script = (
        f"$SO $S/deep.c -o pkg/libdeep.so -Wl,-soname,libdeep.so; $SO $S/a.c -o pkg/a$EXT {link}"
    )
    start = "import ctypes; ctypes.CDLL(__path__[0] + '/libdeep.so', ctypes.RTLD_GLOBAL)"
    site = Site(fused(tmp_path, sources, script, {"pkg/__init__.py": start}))
    assert site.output("import pkg.a; print(pkg.a.value())") == f"{HERE}{HERE}"


@pytest.mark.parametrize("folder", ["pkg", "pkg/other"])
def test_a_library_that_is_preloaded_by_the_name_of_its_link(tmp_path, folder):
    sources = {
        "core.c": LEVEL + "int calls; int core(void) { return 10 * ++calls + LEVEL; }",
        "a.c": SOURCES["a.c"],
    }
    script = f"""$SO $S/core.c -o pkg/libcore.so.1 -Wl,-soname,libcore.so.1
    mkdir -p {folder}; cp pkg/libcore.so.1 {folder}/libcore.so
    $SO $S/a.c -o pkg/a$EXT pkg/libcore.so.1"""
    start = f"import ctypes; first = ctypes.CDLL(__path__[0] + '/../{folder}/libcore.so').core()"
    site = Site(fused(tmp_path, sources, script, {"pkg/__init__.py": start}))
    assert site.output("import pkg.a; print(pkg.first, pkg.a.value())") == f"1{HERE} 2{HERE}"


def test_an_extension_lends_cpp_symbols_after_ctypes_makes_it_global(tmp_path):
    sources = {
        "a.cpp": module("a", before="namespace n { int level() { return LEVEL; } }"),
        "b.cpp": module("b", "n::level()", "namespace n { int level(); }"),
    }
    start = "import ctypes\nfrom . import a\nctypes.CDLL(a.__file__, ctypes.RTLD_GLOBAL)"
    script = "for name in a b; do $SO $S/$name.cpp -o pkg/$name$EXT; done"
    site = Site(fused(tmp_path, sources, script, {"pkg/__init__.py": start}))
    assert site.output("import pkg.b; print(pkg.b.value())") == str(HERE)


@pytest.mark.parametrize("options", [[], ["--strip"]])
def test_auditwheel_grafts_an_external_library_into_every_tier(tmp_path, options):
    outside = write(tmp_path / "outside", {"outer.c": "int outer(void) { return 1000; }"})
    library = outside / "libouter.so.2"
    run("gcc", "-shared", "-fPIC", "-Wl,-soname,libouter.so.2", outside / "outer.c", "-o", library)
    sources = SOURCES | {
        "deep.c": LEVEL + "int outer(void); int deep(void) { return LEVEL + outer(); }",
        "b.c": module("b", "core() + outer()", "int core(void), outer(void);"),
    }
    script = LIBRARIES.replace("libdeep.so", f"libdeep.so {library}")
    script = script.replace("pkg/b$EXT", f"pkg/b$EXT {library}")
    # On Python 3.10, auditwheel refuses an extension that names no C library.
    script = script.replace("$SO", "$SO -Wl,--no-as-needed -lc")
    wheel = fused(tmp_path, sources, script, {"pkg/__init__.py": ""})
    need("patchelf")
    repair = [sys.executable, "-m", "auditwheel", "repair", *options, "-w", tmp_path / "out", wheel]
    run(*repair, env={"LD_LIBRARY_PATH": outside})
    library.unlink()
    (repaired,) = (tmp_path / "out").iterdir()
    assert "manylinux" in repaired.name
    site = Site(repaired)
    assert [path.name[:8] for path in (site.folder / "demo.libs").iterdir()] == ["libouter"]
    assert site.output(BOTH, "Dhyana") == "1133 2233"
    assert site.output(BOTH, "core2duo") == "1111 2211"


def test_libraries_follow_the_tier_on_musl(tmp_path):
    hook = "int core(void); void *PyInit_a(void) { return (void *)(long)core(); }"
    importer = """#include <dlfcn.h>
    #include <stdio.h>
    int main(int count, char **words) {
        long (*hook)(void) = dlsym(dlopen(words[1], RTLD_NOW), "PyInit_a");
        printf("%ld", hook());
    }"""
    cc = need("musl-gcc", "musl-tools")
    sources = SOURCES | {"a.c": hook, "b.c": "", "importer.c": importer}
    site = Site(fused(tmp_path, sources, LIBRARIES, {"pkg/__init__.py": ""}, cc=cc))
    run(cc, tmp_path / "sources/importer.c", "-o", tmp_path / "importer")
    (selector,) = site.folder.glob("pkg/a.*")
    assert run(tmp_path / "importer", selector).stdout == f"1{HERE}{HERE}"
