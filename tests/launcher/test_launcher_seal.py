"""A C++ file under build.keep must not lend its inline code to other files."""

import pytest

from support import SIGILL, need, qemu, run, write
from support.launching import CORE2, launcher_for

SOURCES = {
    "shared.h": """
        inline double twice(double x) { return x * 2; }
        inline int &counter() { static int count; return count; }
        template <class T> T halve(T x) { return x / 2; }
        struct Shape {
          double size;
          Shape(double x) : size(x + 1) {}
          virtual ~Shape() {}
          virtual double area() { return size * size; }
        };
        template <int N> double kernel(double);
    """,
    "k_avx2.cpp": """
        #include "shared.h"
        template <int N> double kernel(double x) {
          if (x < 0) throw Shape(x);
          Shape *shape = new Shape(x);
          return ++counter() + twice(x) + halve(x) + shape->area();
        }
        template double kernel<2>(double);
    """,
    "main.cpp": """
        #include "shared.h"
        int main(int count, char **) {
          Shape *shape = new Shape(count);
          if (twice(count) + halve(2.0 * count) + shape->area() != 7.0 && count == 1) return 1;
          if (count == 1) return 0;
          try { kernel<2>(-1); } catch (Shape &) { kernel<2>(1); }
          return counter() != 1;
        }
    """,
}


@pytest.mark.parametrize("name", ["g++", "clang++-19"])
def test_inline_code_stays_in_the_kept_file(tmp_path, monkeypatch, name):
    monkeypatch.chdir(write(tmp_path, SOURCES))
    compiler = need(name)
    launcher = launcher_for(tmp_path, CORE2 + "build: {keep: ['*_avx2.cpp']}\n")
    run(compiler, "-c", "main.cpp")

    def on_core2(*prefix):
        run(*prefix, compiler, "-mavx2", "-MD", "-c", "k_avx2.cpp")
        run(compiler, "k_avx2.o", "main.o", "-o", "program")
        return qemu("core2duo", "./program").returncode

    assert on_core2() == SIGILL
    assert on_core2(launcher) == 0
    # The explicit instantiation, the singleton and the exception's type are still shared.
    assert qemu("Haswell", "./program", "fast").returncode == 0
    assert [path.name for path in tmp_path.glob("k_avx2.o*")] == ["k_avx2.o"]

    in_one_step = run(launcher, compiler, "-mavx2", "k_avx2.cpp", "main.o", check=False)
    assert "by itself" in in_one_step.stderr
