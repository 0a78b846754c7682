"""Unedited hnswlib and annoy: the fleet's wheel beside the native wheel and the baseline's."""

import json
import os
import shutil
import subprocess
import sys
import time
import zipfile

from archflags.verify.launch import without_forcing
from benchmarks.common import ARCHFLAGS, print_table, workspace

FLEET = "hosts: [Xeon Gold 5320, Hygon C86 7285, {guest: core2duo}, {capture: here.txt}]\n"
ROUNDS, IMPORTS = 11, 40

# Each defines index(count) and search(index), which gives the nearest row to each of a few.
PACKAGES = {
    "hnswlib==0.8.0": """
import hnswlib
def index(count):
    built = hnswlib.Index("l2", WIDTH)
    built.init_index(count, random_seed=1)
    built.add_items(rows[:count], num_threads=1)
    return built
def search(built, count):
    built.set_ef(200)
    return built.knn_query(rows[:count], k=1, num_threads=1)[0][:, 0].tolist()
""",
    "annoy==1.17.3": """
import annoy
def index(count):
    built = annoy.AnnoyIndex(WIDTH, "euclidean")
    for number, row in enumerate(rows[:count].tolist()):
        built.add_item(number, row)
    built.build(40, n_jobs=1)
    return built
def search(built, count):
    return [built.get_nns_by_item(number, 1, 3000)[0] for number in range(count)]
""",
}
ROWS = "import numpy; WIDTH = 128; rows = numpy.random.default_rng(1).random((3000, WIDTH), 'f')\n"
TIMED = """
from time import process_time as now
start = now(); built = index(len(rows)); middle = now(); search(built, 1000)
print([middle - start, now() - middle])
"""
CHECKED = """
assert search(index(50), 50) == list(range(50))
loaded = [line.split("/")[-1] for line in open("/proc/self/maps") if ".tier" in line]
print(*{name.partition(".")[0] for name in loaded})
"""
IMPORTED = "from time import perf_counter as now; start = now(); import {}; print(now() - start)"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def build_wheels(requirement, work):
    """By kind: the folder that the wheel is unpacked in, its size, and its build's seconds."""
    pip, name = [sys.executable, "-m", "pip"], requirement.replace("==", "-")
    sdist = work / f"{name}.tar.gz"
    if not sdist.exists():
        run(*pip, "download", "--no-deps", "--no-binary", name.split("-")[0], requirement, cwd=work)
    plain = [*pip, "wheel", "--no-deps", "--no-cache-dir", "--use-pep517", sdist, "-w"]
    commands = {
        "native": plain,
        "baseline": [ARCHFLAGS, "wheel", "oldest.yaml", sdist, "-o"],
        "fleet": [ARCHFLAGS, "wheel", "fleet.yaml", sdist, "-o"],
    }
    wheels = {}
    for kind, command in commands.items():
        folder = work / name / kind
        shutil.rmtree(folder, ignore_errors=True)
        start = time.perf_counter()
        run(*command, folder, cwd=work)
        seconds = time.perf_counter() - start
        (wheel,) = folder.glob("*.whl")
        zipfile.ZipFile(wheel).extractall(folder)
        wheels[kind] = folder, wheel.stat().st_size, seconds
    return wheels


def race(wheels, code, rounds):
    """What the code prints with each wheel, in every round. They take turns."""
    results = {kind: [] for kind in wheels}
    for _ in range(rounds):
        for kind, (folder, *_) in wheels.items():
            results[kind].append(json.loads(run(sys.executable, "-c", code, cwd=folder)))
    return results


def outcome(folder, code, cpu):
    # NumPy 2.4 and later need x86-64-v2 themselves.
    path = f"import sys; sys.path.insert(0, {str(folder.parents[1] / 'numpy1')!r})\n"
    emulator = ["qemu-x86_64", "-cpu", cpu] if cpu else []
    command = [*emulator, sys.executable, "-c", path + code]
    environment, _ = without_forcing(os.environ)
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        return "SIGILL" if done.returncode == -4 else "fails"
    return done.stdout.strip() or "runs"


def main():
    work = workspace("wheel")
    (work / "fleet.yaml").write_text(FLEET)
    (work / "oldest.yaml").write_text("hosts: [{guest: core2duo}]\n")
    (work / "here.txt").write_text(run(ARCHFLAGS, "probe"))
    if not (work / "numpy1").exists():
        run(sys.executable, "-m", "pip", "install", "--target", work / "numpy1", "numpy<2.4")
    for requirement, code in PACKAGES.items():
        wheels = build_wheels(requirement, work)
        runs = race(wheels, ROWS + code + TIMED, ROUNDS)
        best = {kind: list(map(min, zip(*times, strict=True))) for kind, times in runs.items()}
        imports = race(wheels, IMPORTED.format(requirement.partition("=")[0]), IMPORTS)
        rows = [
            [
                kind,
                *(f"{a / b:.2f}" for a, b in zip(best["native"], best[kind], strict=True)),
                f"{1000 * min(imports[kind]):.2f} ms",
                *(
                    outcome(folder, ROWS + code + CHECKED, cpu)
                    for cpu in ("", "Dhyana", "core2duo")
                ),
                f"{size / 1e6:.1f} MB",
                f"{seconds:.0f} s",
            ]
            for kind, (folder, size, seconds) in wheels.items()
        ]
        header = "Wheel", "Index", "Search", "Import", "Here", "Dhyana", "core2duo", "Size", "Build"
        print_table(f"{requirement}: speed as a share of the native wheel's", header, rows)


if __name__ == "__main__":
    main()
