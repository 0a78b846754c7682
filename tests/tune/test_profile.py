"""The sampler finds the source that spends the time, without perf."""

import subprocess
import time

import pytest

from archflags.tune.attribution import Attribution
from archflags.tune.sampler import INTERVAL, Sampler
from support import need, run, write

SPIN = "for (volatile long i = 0; i < 60000000; i++) {}"
FILES = {
    "spin.h": f"__attribute__((noinline)) static void spin(void) {{ {SPIN} }}",
    "header.c": '#include "spin.h"\nvoid hot(void) { spin(); }',
    "plain.c": f"__attribute__((noinline)) void *hot(void *unused) {{ {SPIN} return 0; }}",
    "library.c": "#include <string.h>\nchar big[1 << 20]; volatile int size = sizeof big;\n"
    "void hot(void) { for (int i = 0; i < 3000; i++) memset(big, i, size); }",
    "main.c": "void *hot(void *); int main(void) { hot(0); }",
    "thread.c": "#include <pthread.h>\nvoid *hot(void *);\n"
    "int main(void) { pthread_t t; pthread_create(&t, 0, hot, 0); pthread_join(t, 0); }",
}


@pytest.mark.parametrize(
    "command",
    [
        "gcc main.c header.c",
        "clang-19 -gdwarf-aranges main.c header.c",
        "gcc main.c library.c",
        "gcc -static main.c plain.c",
        "gcc -gdwarf-4 -flto main.c plain.c",
        "gcc -pthread thread.c plain.c",
    ],
)
def test_time_goes_to_the_source(tmp_path, command):
    compiler, *words = command.split()
    run(need(compiler), "-O2", "-g1", *words, cwd=write(tmp_path, FILES))
    sampler = Sampler(str(tmp_path))
    with subprocess.Popen(["sh", "-c", "./a.out; true"], cwd=tmp_path) as process:
        while process.poll() is None:
            sampler.sample(process.pid)
            time.sleep(INTERVAL)
    attribution = Attribution({str(tmp_path / name): name for name in words})
    seconds = attribution.by_source(sampler.seconds)
    assert max(seconds, key=seconds.get) == words[-1]
