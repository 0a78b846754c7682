"""Real programs: unedited sources from Debian, at the -O that their own builds use."""

import math
import random
import shutil
import struct
import subprocess
import wave
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import workspace
from benchmarks.debian import debian_source

WORK = workspace("tune")
DRIVERS = Path(__file__).parent / "drivers"
INPUTS = WORK / "inputs"


class Program(NamedTuple):
    package: str
    #: The compiler's arguments.
    sources: str
    #: The program's arguments, for each timed task.
    tasks: tuple[str, ...]
    #: What `archflags tune` times: other inputs than the tasks'. Only numeric programs have one.
    bench: str | None = None
    driver: str | None = None
    prepare: str | None = None


_BZIP2 = "blocksort.c huffman.c crctable.c randtable.c compress.c decompress.c bzlib.c bzip2.c"
_LAME = "main lame_main brhist console get_audio lametime parse timestatus"

#: Those on which the tiers' default flags were chosen.
CHOSEN_ON = {
    "lz4": Program(
        "lz4",
        "-O3 -Ilib -DXXH_NAMESPACE=LZ4_ lib/*.c programs/*.c",
        ("-9 -c text", "-1 -c long-text"),
    ),
    "bzip2": Program("bzip2", f"-O2 {_BZIP2}", ("-c short-text", "-dc text.bz2")),
    "zlib": Program(
        "zlib", "-O3 -DHAVE_UNISTD_H -I. *.c test/minigzip.c", ("-c text", "-d -c long-text.gz")
    ),
    "lua": Program("lua5.4", "-O2 -DLUA_USE_POSIX $(ls src/*.c | grep -v luac)", ("work.lua",)),
    "stb": Program("libstb", "-O2 images.c", ("jpeg", "png", "resize"), driver="images.c"),
    "kissfft": Program("kissfft", "-O3 fft.c kiss_fft.c", ("1024", "1800"), driver="fft.c"),
    "lame": Program(
        "lame",
        "-O3 -DHAVE_CONFIG_H -I. -Iinclude -Ilibmp3lame -Impglib libmp3lame/*.c "
        f"libmp3lame/vector/*.c {' '.join(f'frontend/{name}.c' for name in _LAME.split())}",
        ("--quiet sound.wav -",),
        prepare="./configure --disable-decoder && sed -i '/TERMCAP/d' config.h",
    ),
}
HELD_BACK = {
    "xxhash": Program("xxhash", "-O3 -I. xxhash.c cli/*.c", ("-H1" + " long-text" * 8,)),
    "libdeflate": Program(
        "libdeflate",
        "-O2 -I. -D_POSIX_C_SOURCE=200809L -D_DEFAULT_SOURCE lib/*.c lib/x86/*.c "
        "programs/gzip.c programs/prog_util.c programs/tgetopt.c",
        ("-9 -c text", "-dc long-text.gz"),
    ),
    "liblinear": Program(
        "liblinear",
        "-O3 train.c linear.cpp tron.cpp -lstdc++ -l:libblas.so.3",
        ("-q -s 1 -c 8 points-2 /dev/null",),
        bench="-s 1 -c 8 points-1 /dev/stdout",
    ),
    "libsamplerate": Program(
        "libsamplerate",
        "-O2 -Iinclude -DHAVE_STDBOOL_H -DENABLE_SINC_MEDIUM_CONVERTER -DCPU_CLIPS_NEGATIVE=0 "
        '-DCPU_CLIPS_POSITIVE=0 -DPACKAGE=\\"\\" -DVERSION=\\"\\" resample.c src/*.c',
        ("0.9187",),
        bench="1.0884",
        driver="resample.c",
    ),
    "stb_dxt": Program("libstb", "-O2 textures.c", ("2",), bench="1", driver="textures.c"),
}

_LUA = """
local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
local numbers, words, sum = {}, {}, fib(27)
for i = 1, 60000 do numbers[i] = i * 7919 % 10007 end
table.sort(numbers)
for i = 1, 40000 do words[i] = tostring(i):rep(2) end
table.concat(words):gsub("12", "ab")
for i = 1, 2000000 do sum = sum + i * 0.5 % 3 end
"""


def shell(command, folder, **options):
    return subprocess.run(
        command, shell=True, cwd=folder, check=True, capture_output=True, **options
    )


def project(name, program) -> Path:
    folder = WORK / "projects" / name
    if not folder.exists():
        shutil.copytree(debian_source(program.package), folder, symlinks=True)
        if program.prepare:
            shell(program.prepare, folder)
    if program.driver:
        shutil.copy(DRIVERS / program.driver, folder)
    return folder


def write_inputs():
    if (INPUTS / "work.lua").exists():
        return
    INPUTS.mkdir(exist_ok=True)
    sources = (sorted(debian_source(name).rglob("*.[ch]")) for name in ("lua5.4", "lz4", "lame"))
    text = b"".join(path.read_bytes() for paths in sources for path in paths)[:3_000_000]
    for name, data in {"short-text": text[:1_200_000], "text": text, "long-text": text * 8}.items():
        (INPUTS / name).write_bytes(data)
    shell("bzip2 -kf text && gzip -kf long-text", INPUTS)
    dice = random.Random(0)
    for number, width in ((1, 60), (2, 90)):
        rows = (
            f"{label} " + " ".join(f"{k}:{dice.gauss(label / 9, 1):.2f}" for k in range(1, width))
            for label in [1, -1] * 600
        )
        (INPUTS / f"points-{number}").write_text("\n".join(rows) + "\n")
    with wave.open(str(INPUTS / "sound.wav"), "w") as sound:
        sound.setparams((2, 2, 44100, 0, "NONE", ""))
        tones = (8000 * math.sin(i / 60 + 9 * math.sin(i / 2000)) for i in range(44100 * 12))
        sound.writeframes(b"".join(struct.pack("h", int(dice.gauss(t, 700))) for t in tones))
    (INPUTS / "work.lua").write_text(_LUA)
