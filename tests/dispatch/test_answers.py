"""Every tier gives the same floating-point answers, unless the project's flags say otherwise."""

import re

import pytest

from archflags.isa.levels import Target
from archflags.launcher.install import install
from archflags.plan.resolve import load_plan
from support import fleet_file, need, run, write
from support.dispatching import FLEET, dispatch, link, output_on

KERNELS = """
#define complex _Complex
#define CMPLX __builtin_complex
#define EACH for (int i = 0; i < 256; i++)
void axpy(float *restrict out, const float *a, const float *b) { EACH out[i] = a[i] * b[i] + a[i]; }
void pairs(float *restrict out, const float *a, const float *b) {
  for (int i = 0; i < 256; i += 2) {
    out[i] = a[i] * b[i] - a[i + 1] * b[i + 1];
    out[i + 1] = a[i] * b[i + 1] + a[i + 1] * b[i];
  }
}
void products(float complex *restrict out, const float *a, const float *b) {
  for (int i = 0; i < 128; i++) out[i] = CMPLX(a[2 * i], b[i]) * ((float complex *)b)[i];
}
void doubles(double complex *restrict out, const float *a, const float *b) {
  for (int i = 0; i < 64; i++) out[i] = CMPLX(a[i] / 3., b[i] / 3.) * CMPLX(b[i] / 7., a[i] / 7.);
}
"""

MAIN = """
#include <stdio.h>
typedef void kernel(void *, const float *, const float *);
kernel axpy, pairs, products, doubles;
int main(void) {
  static float a[256], b[256];
  static _Alignas(16) unsigned out[256];
  kernel *kernels[] = {axpy, pairs, products, doubles};
  for (int i = 0; i < 256; i++) a[i] = 1.f / (i + 3), b[i] = 1.1f + i / 7.f;
  for (int k = 0; k < 4; k++) {
    unsigned hash = 0;
    kernels[k](out, a, b);
    for (int i = 0; i < 256; i++) hash = hash * 31 + out[i];
    printf("%x ", hash);
  }
}
"""


def tier_launcher(folder, tier):
    return install(load_plan(fleet_file(folder, FLEET)), Target.parse(tier)).launcher


def answers(folder, **options):
    write(folder, {"kernels.c": KERNELS, "main.c": MAIN})
    dispatch(folder, "kernels.c", **options)
    program = link(folder, "main.c", "out.o")
    return {
        run(program).stdout.strip(),
        *(output_on(cpu, program) for cpu in ("core2duo", "Haswell")),
    }


@pytest.mark.parametrize("compiler", ["gcc-11", "gcc-12", "clang-14", "clang-19"])
def test_the_same_answers_by_default(tmp_path, compiler):
    assert len(answers(tmp_path, flags=["-O3", "-pipe"], compiler=compiler, fleet=FLEET)) == 1


@pytest.mark.parametrize("flag", ["-ffast-math", "-ffp-contract=fast", "-fopenmp-simd"])
def test_a_project_can_ask_for_fma(tmp_path, flag):
    assert len(answers(tmp_path, flags=["-O3", flag])) > 1


def test_gcc_12_fuses_complex_multiplies_unless_stopped(tmp_path):
    write(tmp_path, {"kernels.c": KERNELS})
    flags = "-O3", "-march=x86-64-v3", "-ffp-contract=off", "-S", "-o-"
    if "vfmaddsub" not in run(need("gcc-12"), *flags, tmp_path / "kernels.c").stdout:
        pytest.skip("this GCC 12 has the fix")
    dispatch(tmp_path, "kernels.c", flags=["-O3"], compiler="gcc-12")
    assert "vfm" not in run("objdump", "-d", tmp_path / "out.o").stdout


def pairs_for_avx512(folder, more=""):
    """The machine code of `pairs`, in a source with no other kernel."""
    write(folder, {"pairs.c": more + re.search(r"(?ms)^void pairs.*?^}", KERNELS)[0]})
    launcher = tier_launcher(folder, "x86-64-v4")
    run(launcher, need("gcc-12"), "-O3", "-c", "pairs.c", cwd=folder)
    return run("objdump", "-d", folder / "pairs.o").stdout


def test_gcc_12_keeps_narrower_vectors_where_no_other_function_loses_by_it(tmp_path):
    code = pairs_for_avx512(tmp_path)
    assert "vfm" not in code and re.search(r"vmulps.*%ymm", code)


def test_narrow_avx512_intrinsics_beside_a_complex_multiply_stay(tmp_path):
    more = "#include <immintrin.h>\nint same(__m256i a, __m256i b) {"
    code = pairs_for_avx512(tmp_path, more + "return _mm256_cmpeq_epi32_mask(a, b); }\n")
    assert "vfm" not in code and re.search(r"%ymm.*%k", code)


def test_gcc_12_is_stopped_from_fusing_in_any_source_of_a_command(tmp_path):
    write(tmp_path, {"pairs.c": KERNELS, "main.c": "int main(void) {}", "last.c": "int last;"})
    launcher = tier_launcher(tmp_path, "x86-64-v4")
    for flags, made in (([], "a.out"), (["-c"], "pairs.o"), (["-flto", "-rdynamic"], "a.out")):
        sources = "main.c", "pairs.c", "last.c"
        result = run(launcher, need("gcc-12"), "-O3", *flags, *sources, cwd=tmp_path)
        assert "GCC 12 would fuse multiplies in" in result.stderr and "pairs" in result.stderr
        assert "vfm" not in run("objdump", "-d", tmp_path / made).stdout


def test_gcc_12_is_stopped_from_fusing_in_a_link_that_does_not_ask_for_lto(tmp_path):
    write(tmp_path, {"pairs.c": KERNELS})
    launcher = tier_launcher(tmp_path, "x86-64-v3")
    run(launcher, need("gcc-12"), "-O3", "-flto", "-fPIC", "-c", "pairs.c", cwd=tmp_path)
    run(launcher, "gcc-12", "-shared", "pairs.o", "-o", "lib.so", cwd=tmp_path)
    assert "vfm" not in run("objdump", "-d", tmp_path / "lib.so").stdout


def test_an_intrinsic_stays_fused(tmp_path):
    source = """
        #include <immintrin.h>
        __m128d asked(__m128d a, __m128d b, __m128d c) {
        #ifdef __FMA__
          return _mm_fmaddsub_pd(a, b, c);
        #endif
          return a;
        }
    """
    write(tmp_path, {"kernels.c": source + KERNELS})
    dispatch(tmp_path, "kernels.c", flags=["-O3"], compiler="gcc-12", fleet=FLEET)
    code = run("objdump", "-d", tmp_path / "out.o").stdout
    fused = [part for part in code.split("\n\n") if "vfm" in part]
    assert all("<asked." in part for part in fused)
    assert len(fused) == 2
