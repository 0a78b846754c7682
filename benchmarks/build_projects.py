"""Unedited projects from Debian 12's archive: how each is built, and how its result is run."""

from typing import NamedTuple


class Project(NamedTuple):
    package: str
    kind: str
    command: str
    #: What is timed, and what only starts. {out} is the result, and {data} the folder of inputs.
    work: str
    start: str
    take: tuple[str, ...] = ()
    #: For a library: its C program in build_drivers/, and how that is compiled against it.
    driver: str = ""
    has_generators: bool = False


_CMAKE = (
    "cmake -S . -B made -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_PREFIX=/usr "
    "-DCMAKE_POLICY_VERSION_MINIMUM=3.5 -DCMAKE_INSTALL_LIBDIR=lib {} "
    "&& cmake --build made && cmake --install made"
)
PROJECTS = {
    "lz4": Project(
        "lz4",
        "Make, C",
        "make -C programs lz4-release",
        "{out}/lz4 -9 -c {data}/text",
        "{out}/lz4 -V",
        ("programs/lz4",),
    ),
    "xxHash": Project(
        "xxhash",
        "Make, C",
        "make xxhsum",
        "{out}/xxhsum -H2" + " {data}/text" * 100,
        "{out}/xxhsum -V",
        ("xxhsum",),
    ),
    "FriBidi": Project(
        "fribidi",
        "Meson, C",
        "meson setup made --prefix=/usr --libdir=lib --buildtype=release -Ddocs=false "
        "&& meson install -C made",
        "{out}/usr/bin/fribidi {data}/text",
        "{out}/usr/bin/fribidi -V",
        has_generators=True,
    ),
    "s2c": Project(
        "golang-github-klauspost-compress",
        "Go",
        "go build ./s2/cmd/s2c",
        "{out}/s2c -cpu 1 -slower -c {data}/text",
        "{out}/s2c -c /dev/null",
        ("s2c",),
    ),
    "LIBSVM": Project(
        "libsvm",
        "Make, C++, numeric",
        "make svm-train",
        "{out}/svm-train -q -t 0 -c 0.00001 {data}/rows /dev/null",
        "{out}/svm-train -q {data}/row /dev/null",
        ("svm-train",),
    ),
    "KISS FFT": Project(
        "kissfft",
        "CMake, C, numeric",
        _CMAKE.format("-DKISSFFT_TEST=OFF -DKISSFFT_TOOLS=OFF"),
        "{driver} 10000",
        "{driver}",
        driver="kissfft.c -I{out}/usr/include/kissfft -lkissfft-float",
    ),
    "libsamplerate": Project(
        "libsamplerate",
        "CMake, C, numeric",
        _CMAKE.format("-DBUILD_SHARED_LIBS=ON -DBUILD_TESTING=OFF -DLIBSAMPLERATE_EXAMPLES=OFF"),
        "{driver} 40",
        "{driver}",
        driver="samplerate.c -I{out}/usr/include -lsamplerate",
    ),
    "MINPACK": Project(
        "minpack",
        "Autotools, Fortran, numeric",
        "autoreconf -fi && ./configure --prefix=/usr --disable-static && make install",
        "{driver} 100",
        "{driver}",
        driver="minpack.c -lminpack",
    ),
    # The crate is a library, so a few lines in a crate beside it make it a program.
    "color_quant": Project(
        "rust-color-quant",
        "Cargo, Rust, numeric",
        "cd quantize && cargo build --release --offline",
        "{out}/quantize 400000",
        "{out}/quantize",
        ("quantize/target/release/quantize",),
    ),
}
