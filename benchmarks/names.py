"""How well and how fast model strings are read. Accuracy needs the corpus in ../shared."""

import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from archflags.catalog.lookup import cpu_named
from archflags.catalog.models import OFTEN_HIDDEN
from archflags.errors import ArchflagsError
from archflags.isa.levels import LEVELS, level_of
from benchmarks.common import ARCHFLAGS, measure, print_table, race, workspace

CORPUS = Path(__file__).resolve().parents[2] / "shared" / "corpus" / "models.jsonl"
SERVER = re.compile("(?i)xeon|epyc|opteron|hygon")
#: Features that need the kernel's or the firmware's help, and that no compiler emits unasked.
SYSTEM = OFTEN_HIDDEN | {"hle", "rtm", "tsxldtrk", "sgx", "shstk", "kl", "widekl", "lwp"}

FIRST_USE = """
import time
from archflags.catalog.lookup import cpu_named
start = time.process_time()
cpu_named({!r})
print(time.process_time() - start)
"""


def real_models():
    """The reports of each model string from real hardware, the commonest first."""
    models = defaultdict(list)
    rows = map(json.loads, CORPUS.read_text(encoding="utf-8").splitlines())
    for row in sorted(rows, key=lambda row: -row["reports"]):
        if not row["virtual"]:
            models[" ".join(row["brand"].split())].append(row)
    return models


def score(models):
    exact = low = high = unknown = never_shown = promised = shown = 0
    for brand, rows in models.items():
        try:
            features = cpu_named(brand).features
        except ArchflagsError:
            unknown += 1
            continue
        gap = list(LEVELS).index(level_of(features)) + 1 - rows[0]["level"]
        exact, low, high = exact + (gap == 0), low + (gap < 0), high + (gap > 0)
        never_shown += bool(features.difference(*(row["features"] for row in rows)))
        wanted = set(rows[0]["features"]) - SYSTEM
        promised, shown = promised + len(wanted & features), shown + len(wanted)
    shares = f"{exact / len(models):.1%}", f"{promised / shown:.1%}"
    return len(models), shares[0], high, low, unknown, never_shown, shares[1]


def accuracy():
    models = real_models()
    servers = {brand: rows for brand, rows in models.items() if SERVER.search(brand)}
    header = ["Parts", "Strings", "Exact level", "Too high", "Too low", "Unknown"]
    header += ["With a feature never shown", "Usable features promised"]
    print_table("Model strings", header, [("All", *score(models)), ("Server", *score(servers))])


def first_use(name):
    command = [sys.executable, "-c", FIRST_USE.format(name)]
    return min(float(subprocess.check_output(command)) for _ in range(5))


def bulk(count):
    """Look up `count` strings that all differ, so that no cache helps."""
    parts = ["Intel(R) Xeon(R) Gold 6230 CPU", "Intel(R) Core(TM) i7-8700 CPU", "AMD EPYC 7763"]
    path = workspace("names") / "names.txt"
    path.write_text("".join(f"{parts[n % 3]} @ {n}MHz\n" for n in range(count)))
    with path.open() as names:
        return measure([ARCHFLAGS, "lookup", "-", "--format", "json"], stdin=names)


def speed():
    names = ["znver3", "Xeon Gold 5320", "E5-2680 v2", "Ryzen 7 5800X"]
    rows = [(f"First look-up of `{name}`", f"{first_use(name) * 1000:.1f} ms") for name in names]
    commands = {"archflags lookup": [ARCHFLAGS, "lookup", names[1]]}
    commands["python -c pass"] = [sys.executable, "-c", "pass"]
    rows += [
        (f"`{name}`", f"{cost.seconds * 1000:.0f} ms") for name, cost in race(commands).items()
    ]
    for count in (10_000, 100_000):
        cost = bulk(count)
        rows.append(
            (f"{count:,} different strings", f"{cost.seconds:.2f} s, {cost.megabytes:.0f} MB")
        )
    print_table("Look-ups", ["Task", "Cost"], rows)


def main():
    if CORPUS.exists():
        accuracy()
    else:
        print("No accuracy figures: they need ../shared/corpus/models.jsonl.", file=sys.stderr)
    speed()


if __name__ == "__main__":
    main()
