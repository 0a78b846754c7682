"""A library behind its selector behaves as the plain one does, for code outside the tree too."""

import sys

import pytest

from support import need, qemu, run, write
from support.trees import build, tree_of
from support.wheels import HERE, LEVEL

C_LIBRARY = f"""{LEVEL}#include <stdio.h>
static int hidden = 40;
int counter = 5, *pointer = &hidden, started;
extern int alias __attribute__((weak, alias("counter")));
const int levels[2] __attribute__((aligned(64))) = {{LEVEL, LEVEL}};
__thread int local = 7;
int callback(void);
int level(void) {{ return LEVEL; }}
int (*const table[])(void) = {{level}};
int bump(void) {{ local++, hidden++; return ++counter; }}
int calls_back(void) {{ return callback(); }}
int (*own_address(void))(void) {{ return level; }}
__attribute__((constructor)) static void start(void) {{ started += counter; }}
__attribute__((destructor)) static void finish(void) {{ printf(" end%d", counter); }}
"""
C_USER = """#include <stdio.h>
extern int counter, alias, *pointer, started, (*const table[])(void);
extern const int levels[2];
extern __thread int local;
int level(void), bump(void), calls_back(void), (*own_address(void))(void);
int callback(void) { return 9; }
int main(void) {
    counter += 10, bump();
    printf("%d %d %d %d %d %d %d %d %d %d", level(), table[0](), levels[1], counter, alias,
           *pointer, started, local, calls_back(), own_address() == level && table[0] == level);
}"""
HEADER = """#include <stdexcept>
#include <string>
struct Shape {
    virtual ~Shape();
    virtual int level() const;
    virtual int inlined() const { return 1; }
};
struct Failure : std::runtime_error { Failure(); ~Failure(); };
inline int &registry() { static int count; return count; }
inline int &per_thread() { static thread_local int count = 2; return count; }
extern std::string greeting;
Shape *make();
void fail();
"""
CXX_LIBRARY = f"""{LEVEL}#include "shape.h"
std::string greeting = "hello, at some length, so that it allocates";
static int registered = ++registry();
Shape::~Shape() {{}}
int Shape::level() const {{ return LEVEL; }}
Failure::Failure() : std::runtime_error("thrown") {{}}
Failure::~Failure() {{}}
Shape *make() {{ per_thread()++; return new Shape; }}
void fail() {{ throw Failure(); }}
"""
CXX_USER = """#include <cstdio>
#include <typeinfo>
#include "shape.h"
struct Circle : Shape {};
static int early = greeting.size() + ++registry();
extern "C" int main() {
    Shape own, *made = make(), *circle = new Circle;
    try { fail(); } catch (const Failure &error) { printf("%s ", error.what()); }
    printf("%d%d%d %d %d %d %d", own.level(), made->level(), circle->level(), early, per_thread(),
           typeid(*made) == typeid(own), !!dynamic_cast<Circle *>(circle));
    return 0;
}"""
VERSIONED = f"""{LEVEL}int old(void) {{ return 10 + LEVEL; }} int new(void) {{ return 20 + LEVEL; }}
__asm__(".symver old, answer@V1; .symver new, answer@@V2");
__attribute__((target_clones("default", "sse4.2"))) int cloned(void) {{ return LEVEL; }}
int state = LEVEL; int symbolic(void) {{ return state++; }}"""
OPENER = """#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
int main(int count, char **words) {
    for (int i = 1; i < count; i += 2) {
        void *library = dlopen(words[i], RTLD_NOW);
        if (!library) return puts(dlerror());
        printf("[%d]", ((int (*)(void))dlsym(library, words[i + 1]))());
        setenv("ARCHFLAGS_TIER", "x86-64", 1);
        dlclose(library);
    }
}"""
SOURCES = {
    "state.c": C_LIBRARY,
    "shape.h": HEADER,
    "shape.cpp": CXX_LIBRARY,
    "user.cpp": CXX_USER,
    "versioned.c": VERSIONED,
    "versions": "V1 { answer; }; V2 { global: answer; cloned; state; symbolic; local: *; } V1;",
}
SCRIPT = """L=$DESTDIR/lib; mkdir $L; SO='-O2 -shared -fPIC'
cc $SO state.c -o $L/libstate.so.1.0 -Wl,-soname,libstate.so.1
ln -s libstate.so.1.0 $L/libstate.so.1; ln -s libstate.so.1 $L/libstate.so
c++ $SO shape.cpp -o $L/libshape.so
c++ $SO -fno-gnu-unique shape.cpp -o $L/libplain.so -Wl,-z,now -fuse-ld=lld
c++ $SO -fno-gnu-unique user.cpp -o $L/plugin.so -L$L -lplain -Wl,-rpath,'$ORIGIN'
cc $SO versioned.c -o $L/libversioned.so -Wl,--version-script=versions,-Bsymbolic
"""


def c_answer(level):
    return f"{level} {level} {level} 16 16 41 5 8 9 1 end16"


def cxx_answer(level):
    return f"thrown {level}{level}{level} 45 3 1 1"


@pytest.fixture(scope="module")
def lib(tmp_path_factory):
    need("g++"), need("ld.lld", "lld")
    return tree_of(tmp_path_factory.mktemp("libraries"), SOURCES, SCRIPT) / "lib"


def linked(folder, lib, name, text, *flags, cc="cc"):
    write(folder, {name: text, "shape.h": HEADER})
    run(cc, name, "-O1", "-o", "user", f"-L{lib}", f"-Wl,-rpath,{lib}", *flags, cwd=folder)
    return folder / "user"


STYLES = [[], ["-fno-pie", "-no-pie"], ["-fPIC", "-Wl,-z,now"], ["-fuse-ld=lld"]]


@pytest.mark.parametrize("flags", STYLES, ids=" ".join)
def test_c_data_constructors_and_callbacks_exist_once(lib, tmp_path, flags):
    user = linked(tmp_path, lib, "user.c", C_USER, "-lstate", *flags)
    assert run(user).stdout == c_answer(HERE)
    assert qemu("core2duo", user).stdout == c_answer(1)


@pytest.mark.parametrize("flags", STYLES[:2], ids=" ".join)
def test_cpp_classes_exceptions_and_singletons_cross_the_boundary(lib, tmp_path, flags):
    user = linked(tmp_path, lib, "user.cpp", CXX_USER, "-lshape", *flags, cc="c++")
    assert run(user).stdout == cxx_answer(HERE)
    assert run(user, env={"ARCHFLAGS_TIER": "x86-64"}).stdout == cxx_answer(1)


def test_a_plugin_shares_its_singletons_with_the_library_that_it_brings(lib, tmp_path):
    opener = linked(tmp_path, lib, "opener.c", OPENER)
    assert run(opener, lib / "plugin.so", "main").stdout == f"{cxx_answer(HERE)}[0]"


def test_a_plugin_from_outside_lends_a_symbol_to_the_library(lib, tmp_path):
    plugin = linked(tmp_path, lib, "user.c", C_USER, "-lstate", "-shared", "-fPIC")
    opener = linked(write(tmp_path / "other", {"x": ""}), lib, "opener.c", OPENER)
    assert run(opener, plugin, "main").stdout == c_answer(HERE).replace(" end", "[0] end")


def test_a_process_keeps_its_tier_when_the_cap_changes(lib, tmp_path):
    opener = linked(tmp_path, lib, "opener.c", OPENER)
    done = run(opener, lib / "libversioned.so", "cloned", lib / "plugin.so", "main")
    assert done.stdout == f"[{HERE}]{cxx_answer(HERE)}[0]"


def test_a_program_cannot_displace_the_tiers_template_code(tmp_path):
    template = LEVEL + "template <class T> __attribute__((noinline)) T level() { return LEVEL; }\n"
    script = "c++ -shared -fPIC lib.cpp -o $DESTDIR/libt.so"
    lib = tree_of(tmp_path, {"lib.cpp": template + "int get() { return level<int>(); }"}, script)
    text = template + "int get(); int main() { return 10 * level<int>() + get(); }"
    user = linked(tmp_path, lib, "user.cpp", text, "-lt", "-O0", cc="c++")
    assert run(user, check=False).returncode == 10 + HERE


def test_symbol_versions_and_ifuncs_stay(lib, tmp_path):
    text = """#include <stdio.h>
    int answer(void), first(void), cloned(void); __asm__(".symver first, answer@V1");
    int main(void) { printf("%d %d %d", first(), answer(), cloned()); }"""
    user = linked(tmp_path, lib, "user.c", text, "-lversioned")
    assert run(user).stdout == f"1{HERE} 2{HERE} {HERE}"


def test_ctypes_and_cffi_see_one_state_through_a_link_elsewhere(lib, tmp_path):
    (tmp_path / "link.so").symlink_to(lib / "libversioned.so")
    code = """import ctypes, cffi
library = ctypes.CDLL("./link.so")
ffi = cffi.FFI(); ffi.cdef("extern int state; int symbolic(void);")
other = ffi.dlopen("./link.so")
state = ctypes.c_int.in_dll(library, "state")
print(library.symbolic(), other.symbolic(), other.state, state.value)
"""
    expected = [HERE, HERE + 1, HERE + 2, HERE + 2]
    assert run(sys.executable, "-c", code, cwd=tmp_path).stdout.split() == list(map(str, expected))


def test_a_caller_that_comes_before_the_selectors_constructor(lib, tmp_path):
    early = """#include <stdio.h>
    int answer(void);
    __attribute__((constructor)) static void start(void) { printf("%d", answer()); }"""
    write(tmp_path, {"early.c": early})
    run("cc", "-shared", "-fPIC", "early.c", "-o", "libearly.so", cwd=tmp_path)
    flags = ["-Wl,--no-as-needed", "-lversioned", tmp_path / "libearly.so"]
    user = linked(tmp_path, lib, "user.c", "int main(void) {}", *flags)
    assert run(user).stdout in (f"1{HERE}", f"2{HERE}")


def test_a_library_without_its_builds_says_so(lib, tmp_path):
    (tmp_path / "libstate.so.1").write_bytes((lib / "libstate.so.1").read_bytes())
    user = linked(tmp_path, tmp_path, "user.c", C_USER, "-l:libstate.so.1")
    done = run(user, check=False)
    assert done.returncode == 127 and "libstate.so.1.0 cannot find its build" in done.stderr


def test_on_musl(tmp_path):
    cc = need("musl-gcc", "musl-tools")
    script = "musl-gcc -O2 -shared -fPIC state.c -o $DESTDIR/libstate.so"
    lib = tree_of(tmp_path, SOURCES, script)
    user = linked(tmp_path, lib, "user.c", C_USER, "-lstate", cc=cc)
    assert run(user).stdout == c_answer(HERE)


def test_fortran_modules_and_common_blocks(tmp_path):
    need("gfortran")
    module = """module tally
    integer :: total = 3
    contains
    subroutine add()
      integer :: shared
      common /block/ shared
      shared = shared + 1
      total = total + popcnt(shared)
    end subroutine
    end module"""
    user = """use tally
    integer :: shared
    common /block/ shared
    shared = 6
    call add()
    print '(2I2)', total, shared
    end"""
    script = "gfortran -O2 -shared -fPIC tally.f90 -o $DESTDIR/libtally.so -J$DESTDIR"
    lib = tree_of(tmp_path, {"tally.f90": module}, script)
    assert (lib / "x86_64_v3.libtally.so.tier").exists()
    program = linked(tmp_path, lib, "user.f90", user, f"-I{lib}", "-ltally", cc="gfortran")
    assert run(program).stdout == " 6 7\n"


def test_a_library_that_dlopen_cannot_serve_stays_at_the_baseline(tmp_path):
    sources = {
        "alloc.c": LEVEL + "void *malloc(unsigned long size) { return (void *)LEVEL; }",
        "wrap.c": LEVEL
        + """void *dlsym(void *, const char *);
        int shout(void) { return ((int (*)(void))dlsym((void *)-1, "shout"))() + LEVEL; }""",
        "local.c": LEVEL + "static __thread char big[9999]; char *f(void) { return big + LEVEL; }",
    }
    script = """cc -shared -fPIC alloc.c -o $DESTDIR/liballoc.so
    cc -O2 -shared -fPIC wrap.c -o $DESTDIR/libwrap.so
    cc -shared -fPIC -ftls-model=initial-exec local.c -o $DESTDIR/liblocal.so
    cc -shared -fPIC local.c -o $DESTDIR/libone.so; ln $DESTDIR/libone.so $DESTDIR/libtwo.so"""
    said = build(tmp_path, sources, script).stderr
    assert "liballoc.so: baseline only, since it replaces malloc" in said
    assert "libwrap.so: baseline only, since it wraps" in said
    assert "liblocal.so: baseline only, since its initial-exec" in said
    assert "libone.so, libtwo.so: baseline only, since it has several names" in said
    assert not list((tmp_path / "out").glob("*.tier"))
