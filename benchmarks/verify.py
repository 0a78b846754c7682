"""What `archflags verify` adds to qemu-user, and what it says of real wheels."""

import json
import os
import resource
import subprocess
import sys

from benchmarks.common import ARCHFLAGS, print_table, race, workspace

KINDS = ["core2", "nehalem", "haswell", "znver2", "icelake-server"]
WHEELS = {
    "numpy==2.4.*": "import numpy; numpy.ones((99, 99)) @ numpy.ones(99)",
    "polars": "import polars; polars.DataFrame({'a': [1, 2]}).sum()",
    "numpy==1.26.*": "import numpy; numpy.ones((99, 99)) @ numpy.ones(99)",
    "orjson": "import orjson; orjson.dumps({'a': 'b' * 99})",
}
CHILDREN = 20
OPENS = 5000


def fleet(name, hosts):
    path = workspace("verify") / f"{name}.yaml"
    lines = (f"  - {{name: host{number}, cpu: {cpu}}}\n" for number, cpu in enumerate(hosts))
    path.write_text("hosts:\n" + "".join(lines))
    return path


def verify(fleet_file, *command):
    return [ARCHFLAGS, "verify", fleet_file, "--format", "json", "--", *command]


def python_with(requirement, code):
    folder = workspace("verify") / "".join(filter(str.isalnum, requirement))
    if not folder.exists():
        install = ["uv", "pip", "install", "-q", "--python", sys.executable, "--target", folder]
        subprocess.run([*install, "--compile-bytecode", requirement], check=True)
    return [sys.executable, "-c", f"import sys; sys.path.insert(0, {str(folder)!r}); {code}"]


def overhead():
    loop = f'i=0; while [ $((i+=1)) -le {CHILDREN} ]; do "$@"; done'
    opens = f"for _ in range({OPENS}): open({os.devnull!r}, 'rb', 0).close()"
    cases = [
        ("true", "haswell", [], ["/bin/true"]),
        ("import numpy", "haswell", [], python_with("numpy==2.4.*", "import numpy")),
        ("import numpy, which crashes", "core2", [], python_with("numpy==2.4.*", "import numpy")),
        ("import polars, which crashes", "core2", [], python_with("polars", "import polars")),
        (f"{CHILDREN} children", "haswell", ["sh", "-c", loop, "sh"], ["/bin/true"]),
        (f"{OPENS:,} opens", "haswell", [], [sys.executable, "-c", opens]),
    ]
    for label, cpu, parent, command in cases:
        model = {"haswell": "Haswell", "core2": "core2duo"}[cpu]
        commands = {
            "qemu": [*parent, "qemu-x86_64", "-cpu", model, *command],
            "verify": verify(fleet(cpu, [cpu]), *parent, *command),
        }
        best = race(commands, rounds=5, ok=(0, 1, -4), stdin=subprocess.DEVNULL)
        bare, ours = best["qemu"].seconds, best["verify"].seconds
        yield label, f"{bare:.2f}", f"{ours:.2f}", f"{ours - bare:.2f}"


def fleet_sizes():
    for size in (5, 10_000):
        command = verify(fleet(f"fleet{size}", KINDS * (size // 5)), "/bin/true")
        best = race({"verify": command}, rounds=5, stdin=subprocess.DEVNULL)["verify"]
        yield f"{size:,}", len(results_of(command)), f"{best.seconds:.2f}"


def wheels():
    for requirement, code in WHEELS.items():
        results = results_of(verify(fleet("kinds", KINDS), *python_with(requirement, code)))
        yield [f"`{requirement}`"] + [
            " ".join([result["outcome"], *(result["fault"] or {}).get("features", [])])
            for result in results
        ]


def results_of(command):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    return json.loads(done.stdout or sys.exit(done.stderr.decode()))["results"]


def main():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    header = ["Command", "Bare qemu", "archflags verify", "Added"]
    print_table("verify beside bare qemu, one host (seconds)", header, list(overhead()))
    print_table(
        "verify on a fleet of five kinds", ["Hosts", "Runs", "Seconds"], list(fleet_sizes())
    )
    print_table("verify on real wheels", ["Wheel", *KINDS], list(wheels()))


if __name__ == "__main__":
    main()
