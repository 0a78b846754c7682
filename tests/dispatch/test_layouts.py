"""A type that dispatched and other code share must be laid out alike in every tier."""

from pathlib import Path

import pytest

from archflags.dispatch.compiling import Request
from archflags.dispatch.flags import sort_flags
from archflags.dispatch.make import make_object
from archflags.errors import ArchflagsError
from archflags.launcher.install import install
from support import missing, need, run, write
from support.dispatching import LEVEL_H, SMALL_FLEET, dispatch, link, output_on
from support.plans import plan_of

HEADER = """
#ifdef __AVX__
#define LANES 8
#else
#define LANES 4
#endif
typedef float lanes __attribute__((vector_size(4 * LANES)));
struct Culprit { char tag; float values[LANES]; double weight; };
struct Holder { int count; struct Culprit *items; };
typedef struct { lanes v; } Unnamed;
struct Fixed { float values[8]; };
union Aligned { float values[8]; lanes v; };
struct Swapped { float a[LANES], b[12 - LANES]; };
"""
TIER = LEVEL_H + '#include "types.h"\nint tier(void) { return level(); }\n'
HIDDEN = "typedef struct { lanes v; } Own; Own *make(void) { static Own own; return &own; }"


def attempt(folder, text, name="source.c", header=HEADER, flags=("-O2",), **options):
    write(folder, {"types.h": header, name: TIER + text})
    return dispatch(folder, name, flags=flags, check=False, **options)


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    return plan_of(tmp_path_factory.mktemp("fleet"), SMALL_FLEET)


@pytest.fixture
def refusal(tmp_path, plan):
    """The error for a source. Starting the command for each would take longer than its compiles."""

    def refused(text, compiler, name="source.c", header=HEADER, flags=("-O2",)):
        source, output = (
            write(tmp_path, {"types.h": header, name: TIER + text}) / name,
            tmp_path / "o",
        )
        request = Request(plan, [need(compiler)], [source], sort_flags(flags, output), output)
        with pytest.raises(ArchflagsError, match="types that other code can share") as raised:
            make_object(request, print)
        assert not output.exists()
        return str(raised.value)

    return refused


@pytest.mark.parametrize("compiler", ["gcc-12", "clang-19"])
@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("double f(struct Culprit *c) { return c->weight; }", "struct"),
        ("struct Culprit f(void) { struct Culprit c = {0}; return c; }", "struct"),
        ("double f(struct Holder h) { return h.items->weight; }", "Culprit, within Holder"),
        ("extern struct Culprit shared; void f(void) { shared.weight = 1; }", "struct"),
        ("struct Culprit shared;", "struct"),
        ("float row[LANES];", "takes 16 bytes at the baseline and 32"),
        ("void g(struct Culprit *); void f(void) { struct Culprit c = {0}; g(&c); }", "struct"),
        ("void f(void (*g)(struct Culprit *)) { struct Culprit c = {0}; g(&c); }", "struct"),
        ("void f(Unnamed *u) { u->v += 1; }", "Unnamed takes 16 bytes"),
        (HIDDEN + "void f(Unnamed *u) { u->v += 1; }", "Unnamed takes 16 bytes"),
        ("void f(union Aligned *u) { u->v += 1; }", "Aligned is aligned to 16"),
        ("void f(struct Swapped *s) { s->b[0] = 1; }", "Swapped has its member b"),
        ("struct Copied { float v[LANES], w; }; void f(struct Copied *c) { c->w = 1; }", "Copied"),
    ],
)
def test_a_shared_type_that_differs_is_refused(refusal, compiler, text, name):
    expected = name.replace("struct", "Culprit takes 32 bytes at the baseline and 48")
    assert expected in refusal(text, compiler)


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("g++-11", ["-O2", "-g1", "-P"]),
        ("g++-12", ["-O0", "-g0", "-fdebug-types-section", "-gz"]),
        ("clang++-14", ["-O2", "-gdwarf-4"]),
        ("clang++-19", ["-O2", "-g", "-gsplit-dwarf"]),
    ],
)
@pytest.mark.parametrize(
    ("declared", "text"),
    [
        (
            "#include <map>\n"
            "namespace ns { struct Body { Body(); std::map<int, Culprit> m; double f() const; }; }",
            "double ns::Body::f() const { return m.at(1).weight; }",
        ),
        (
            "namespace ns { struct Visitor { virtual ~Visitor(); virtual void see(Culprit &); }; }",
            "void visit(ns::Visitor &v) { Culprit c{}; v.see(c); }",
        ),
        (
            "namespace ns { struct Body { Body(); static Culprit first; }; }",
            "void set() { ns::Body::first.weight = 1; }",
        ),
    ],
    ids=["container", "virtual", "static"],
)
def test_cxx_types_whatever_the_debug_flags(refusal, compiler, flags, declared, text):
    assert "Culprit" in refusal(text, compiler, "source.cpp", HEADER + declared, flags)


@pytest.mark.parametrize("compiler", ["g++-12", "clang++-19"])
def test_types_that_stay_inside_are_accepted(tmp_path, compiler):
    header = HEADER + "struct Widget { struct Impl; Impl *impl; void run(); };"
    text = """
        struct Handle { lanes v; };
        Handle *make() { return new Handle(); }
        void use(Handle *h) { h->v += 1; }
        struct Widget::Impl { lanes v; };
        void Widget::run() { impl->v += 1; }
        static Culprit own;
        static void fill(Culprit *c) { c->weight += 1; }
        inline void also(Culprit *c) { c->tag++; }
        float sum(Fixed *f) { fill(&own); also(&own); return f->values[7] + own.weight; }
    """
    result = attempt(tmp_path, text, "source.cpp", header, ["-O0"], compiler=compiler)
    assert (result.returncode, result.stderr) == (0, "")
    assert ".debug" not in run("readelf", "-S", tmp_path / "out.o").stdout


def test_the_user_can_vouch_for_a_type(tmp_path):
    text = "double f(struct Holder *h) { return h->items->weight; }"
    assert attempt(tmp_path, text, options=["--private-type", "Culprit"]).returncode == 0


def test_inline_code_that_differs_is_pointed_out(tmp_path):
    header = f"""{HEADER}
        #include <stdlib.h>
        struct Buffer {{ float *data; }};
        static inline void grow(struct Buffer *b) {{ b->data = aligned_alloc(4 * LANES, 256); }}
    """
    result = attempt(tmp_path, "void f(struct Buffer *b) { grow(b); }", header=header)
    assert result.returncode == 0 and "the layout of Buffer is the same" in result.stderr


def test_a_library_that_pads_by_vector_width_is_refused(tmp_path):
    header = HEADER + "namespace blaze { struct DynamicVector { long size; float *data; }; }"
    result = attempt(tmp_path, "void f(blaze::DynamicVector &v) { *v.data = 1; }", "f.cpp", header)
    assert result.returncode == 2 and "blaze::DynamicVector cannot cross tiers" in result.stderr


def test_a_signature_that_changes_with_the_tier(tmp_path):
    header = HEADER + "template <int N> struct Array { float *data; };"
    result = attempt(tmp_path, "void f(Array<LANES> &a) { *a.data = 1; }", "f.cpp", header)
    assert result.returncode == 2 and "f(Array<8>&)" in result.stderr


@pytest.mark.parametrize("arguments", ["@arguments", "-c pinned.cpp --output pinned.o"])
def test_a_librarys_alignment_is_pinned_however_the_output_is_named(tmp_path, plan, arguments):
    source = """#ifndef EIGEN_MAX_ALIGN_BYTES
    #define EIGEN_MAX_ALIGN_BYTES __BIGGEST_ALIGNMENT__
    #endif
    static_assert(EIGEN_MAX_ALIGN_BYTES == 16);"""
    write(tmp_path, {"pinned.cpp": source, "arguments": "-c pinned.cpp -o pinned.o"})
    launcher = install(plan, plan.tiers[0].target).launcher
    run(launcher, need("g++"), *arguments.split(), cwd=tmp_path)
    assert (tmp_path / "pinned.o").read_bytes().startswith(b"\x7fELF")


EIGEN = {
    "api.h": """
        #include <Eigen/Core>
        struct Item { char tag; Eigen::Matrix4d m; double w; };
        double weigh(const Item &item);
        Eigen::MatrixXd square(Eigen::MatrixXd &consumed);
    """,
    "kernel.cpp": """
        #include "api.h"
        double weigh(const Item &item) {
          // As the Tensor module reads its arrays, which are aligned to EIGEN_ALIGN_MAX.
          using namespace Eigen::internal;
          alignas(64) static double zeros[32];
          double *volatile array = zeros + EIGEN_MAX_STATIC_ALIGN_BYTES / sizeof(double);
          packet_traits<double>::type volatile loaded = pload<packet_traits<double>::type>(array);
          return item.m.sum() * item.w + loaded[0];
        }
        Eigen::MatrixXd square(Eigen::MatrixXd &consumed) {
          Eigen::MatrixXd result = consumed * consumed;
          consumed.resize(1, 1);
          return result;
        }
    """,
    "main.cpp": """
        #include <cstdio>
        #include "api.h"
        int main() {
          Item item{'a', Eigen::Matrix4d::Ones(), 2};
          double total = weigh(item);
          // The scratch blocks of these products are too large for the stack.
          for (int n : {3, 140, 141, 150}) {
            Eigen::MatrixXd a = Eigen::MatrixXd::Ones(n, n);
            total += square(a)(1, 2);
          }
          std::printf("%g", total);
        }
    """,
}


@pytest.mark.parametrize(
    ("compiler", "first_line"),
    [("g++-12", ""), ("clang++-19", "#define EIGEN_MAX_ALIGN_BYTES 32")],
)
def test_eigen_works_with_an_unchanged_caller(tmp_path, compiler, first_line):
    if not Path("/usr/include/eigen3").is_dir():
        missing("Eigen: install the package libeigen3-dev")
    write(tmp_path, {**EIGEN, "api.h": first_line + EIGEN["api.h"]})
    flags = "-O1", "-isystem", "/usr/include/eigen3", "-Werror"
    assert dispatch(tmp_path, "kernel.cpp", flags=flags, compiler=compiler).stderr == ""
    assert "%ymm" in run("objdump", "-d", tmp_path / "out.o").stdout
    program = link(tmp_path, *flags[1:], "main.cpp", "out.o", compiler=compiler)
    assert {run(program).stdout, output_on("core2duo", program)} == {"466"}
