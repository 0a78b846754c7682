"""An extension behind its selector behaves as it does without one."""

import re

import pytest

from archflags.binary.dynamic import read_dynamic
from archflags.binary.file import open_elf
from support import need, run
from support.wheels import HERE, LEVEL, SUFFIX, Site, fused, module, tier_files

SINGLE_PHASE = f"""{LEVEL}#include <Python.h>
static PyModuleDef definition = {{PyModuleDef_HEAD_INIT, "single", "One phase.", -1}};
PyMODINIT_FUNC PyInit_single(void) {{
    PyObject *self = PyModule_Create(&definition), *inner = PyModule_New("pkg.single.inner");
    PyModule_AddIntConstant(inner, "level", LEVEL);
    PyDict_SetItemString(PyImport_GetModuleDict(), "pkg.single.inner", inner);
    PyModule_AddObject(self, "inner", inner);
    PyModule_AddObject(self, "Error", PyErr_NewException("pkg.single.Error", NULL, NULL));
    return self;
}}
"""
READS_BESIDE_ITSELF = """#include <dlfcn.h>
static long beside(void) {
    Dl_info self; char path[4096];
    dladdr((void *)beside, &self);
    strcpy(strrchr(strcpy(path, self.dli_fname), '/'), "/data.txt");
    return fgetc(fopen(path, "r")) - '0' + 10 * LEVEL;
}"""
EXPORTS = """int counter = 5;
double scaled(double x, int by) { counter++; return x * by * LEVEL; }
__attribute__((constructor)) static void start(void) { scaled(1, 1); }
void *PyModExport_other(void) { return &counter; }"""
SOURCES = {
    "top.c": module("top"),
    "single.c": SINGLE_PHASE,
    "sub.c": module("sub"),
    "stable.c": "#define Py_LIMITED_API 0x030A0000\n" + module("stable"),
    "data.c": module("data", "beside()", READS_BESIDE_ITSELF),
    "exports.c": module("exports", before=EXPORTS),
    "borrows.c": module("borrows", "counter", "extern int counter;"),
    "lazy.c": module("lazy", before="void absent(void); void unused(void) { absent(); }"),
    "same.c": module("same", "7"),
    "accent.c": module("accent").replace("PyInit_accent", "PyInitU_caf_dma"),
    "platlib.c": module("platlib"),
}
SCRIPT = """
mkdir pkg/sub demo-1.data demo-1.data/platlib
for name in single data exports borrows lazy same; do $SO $S/$name.c -o pkg/$name$EXT; done
$SO $S/top.c -o top$EXT
$SO $S/sub.c -o pkg/sub/__init__$EXT
$SO $S/stable.c -o pkg/stable.abi3.so
$SO $S/accent.c -o pkg/café$EXT
$SO $S/platlib.c -o demo-1.data/platlib/platlib$EXT
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    files = {"pkg/__init__.py": "", "pkg/data.txt": "4"}
    return fused(tmp_path_factory.mktemp("selector"), SOURCES, SCRIPT, files)


@pytest.fixture(scope="module")
def site(wheel):
    return Site(wheel)


@pytest.mark.parametrize("name", ["top", "pkg.sub", "pkg.stable", "pkg.café", "platlib"])
def test_a_module_keeps_its_name_and_pickling(site, name):
    code = f"""import pickle, {name} as m
assert pickle.loads(pickle.dumps(m.value)) is m.value
print(m.__name__, m.__doc__, m.value())"""
    assert site.output(code) == f"{name} Its doc. {HERE}"


def test_single_phase_keeps_its_package_and_submodule(site):
    code = """import pickle, pkg.single.inner as inner, pkg.single as m
assert type(pickle.loads(pickle.dumps(m.Error()))) is m.Error
print(m.__name__, m.__doc__, inner.level, m.__file__)"""
    assert site.output(code) == f"pkg.single One phase. {HERE} {site.folder}/pkg/single{SUFFIX}"


@pytest.mark.parametrize(
    ("cpu", "level"), [("Dhyana", 3), ("core2duo", 1), ("Haswell,-fma", 1), ("Haswell,-xsave", 1)]
)
def test_each_cpu_gets_its_tier(site, cpu, level):
    assert site.output("import top; print(top.value())", cpu) == str(level)


def test_the_variable_lowers_the_tier_and_never_raises_it(site):
    code = "import top; print(top.value())"
    assert site.output(code, ARCHFLAGS_TIER="x86-64-v2") == "1"
    assert site.output(code, "core2duo", ARCHFLAGS_TIER="x86-64-v4") == "1"


def test_data_beside_the_binary_is_found(site):
    assert site.output("import pkg.data as m; print(m.value())") == f"{HERE}4"


def test_listings_show_no_tier_file(site):
    code = "import pkgutil, pkg; print(*(m.name for m in pkgutil.iter_modules(pkg.__path__)))"
    names = "borrows café data exports lazy same single stable sub"
    assert sorted(site.output(code).split()) == names.split()
    for pattern in ("single*", "*single*.so"):
        assert [path.name for path in site.folder.glob(f"pkg/{pattern}")] == [f"single{SUFFIX}"]


def test_identical_code_is_stored_once_despite_its_debug_data(wheel):
    assert not [name for name in tier_files(wheel) if "same" in name]


def test_c_symbols_are_found_through_the_modules_file_without_an_import(site):
    code = f"""import ctypes as c, pkg
library = c.CDLL(pkg.__path__[0] + "/exports{SUFFIX}")
library.scaled.restype, library.PyModExport_other.restype = c.c_double, c.c_void_p
counter = c.c_int.in_dll(library, "counter")
assert library.PyModExport_other() == c.addressof(counter)
print(library.scaled(c.c_double(1.5), 2), counter.value)"""
    assert site.output(code) == f"{3.0 * HERE} 7"


def test_global_dlopen_flags_reach_the_tier(site):
    assert "undefined symbol: counter" in site.attempt("import pkg.exports, pkg.borrows").stderr
    code = """import os, sys
sys.setdlopenflags(os.RTLD_GLOBAL | os.RTLD_NOW)
import pkg.exports, pkg.borrows
print(pkg.borrows.value())"""
    assert site.output(code) == "6"


def test_a_failed_import_can_be_tried_again_with_lazy_binding(site):
    code = """import os, sys
try:
    import pkg.lazy
except ImportError as error:
    print(str(error).rpartition(".so: ")[2])
sys.setdlopenflags(os.RTLD_LAZY)
import pkg.lazy
print(pkg.lazy.value())"""
    assert site.output(code) == f"undefined symbol: absent\n{HERE}"


def test_the_selector_asks_for_no_newer_glibc_and_no_executable_stack(site):
    selector = site.folder / f"pkg/exports{SUFFIX}"
    assert {need.version for need in read_dynamic(open_elf(selector)).versions} == set()
    assert re.search(r"GNU_STACK.* RW ", run(need("readelf", "binutils"), "-lW", selector).stdout)


@pytest.mark.parametrize("cc", ["gcc", "clang-14"])
def test_below_the_baseline_the_import_names_what_is_missing(tmp_path, cc):
    script, tiers = "$SO $S/top.c -o top$EXT", ["x86-64-v3"]
    site = Site(fused(tmp_path, {"top.c": module("top")}, script, cc=need(cc), tiers=tiers))
    error = site.attempt("import top", "Nehalem").stderr.splitlines()[-1]
    assert error.startswith("ImportError: top ")
    assert "x86-64-v3" in error and "avx2" in error and "sse4.2" not in error
    assert site.output("import top; print(top.value())", "Dhyana", ARCHFLAGS_TIER="x86-64") == "3"
