"""Time and memory of auditing an image of 1 GB, beside unpacking it and auditing the folder.

The image holds this machine's own packages, as a system's layer would, and published wheels.
ARCHFLAGS_PEER names another archflags, such as an older release, to audit the unpacked folder.
"""

import contextlib
import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

from benchmarks.common import ARCHFLAGS, measure, print_table, workspace

_PACKAGES = ("base-files", "bash", "coreutils", "curl", "g++", "git", "perl", "python3")
_WHEELS = (
    "numpy==1.26.4",
    "scipy==1.13.1",
    "pandas==2.2.2",
    "pyarrow==17.0.0",
    "scikit-learn==1.5.1",
    "grpcio==1.66.2",
    "pillow==10.4.0",
    "opencv-python-headless==4.10.0.84",
)
_FLEET = "hosts: [core2, haswell, skylake-avx512]\n"


def _output(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


def _system_files():
    """The files of the packages and of all that they depend on, with links to folders resolved."""
    skipped = ("recommends", "suggests", "conflicts", "breaks", "replaces", "enhances")
    options = ["--recurse", "--installed", *(f"--no-{kind}" for kind in skipped)]
    lines = _output("apt-cache", "depends", *options, *_PACKAGES).splitlines()
    packages = [line for line in lines if line[0].isalnum()]
    paths = filter(os.path.lexists, _output("dpkg-query", "-L", *packages).splitlines())
    return sorted({str(Path(path).parent.resolve() / Path(path).name) for path in paths})


def _layer(folder, name, *arguments, **options):
    if not (folder / name).exists():
        subprocess.run(
            ["tar", "-I", "gzip -1", "-cf", folder / "part", *arguments], check=True, **options
        )
        (folder / "part").rename(folder / name)
    return name


def _image(folder, name, version):
    """As `docker save` writes it, but with the layers compressed as a registry has them."""
    site = folder / "wheels/usr/local/lib/python3/site-packages"
    if not site.exists():
        pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-compile"]
        subprocess.run([*pip, "--python-version=3.11", "--target", site, *_WHEELS], check=True)
    (folder / "app").mkdir(exist_ok=True)
    source = f"int main() {{ return {version}; }}".encode()
    subprocess.run(["cc", "-xc", "-", "-o", folder / "app/serve"], input=source, check=True)
    listed = "\n".join(path[1:] for path in _system_files() if path != "/").encode()
    layers = [
        _layer(folder, "system.tgz", "-C", "/", "--no-recursion", "-T", "-", input=listed),
        _layer(folder, "wheels.tgz", "-C", folder / "wheels", "usr"),
        _layer(folder, f"app{version}.tgz", "-C", folder, "app"),
    ]
    config = json.dumps({"config": {"Cmd": ["/app/serve"]}})
    config_name = f"{hashlib.sha256(config.encode()).hexdigest()}.json"
    (folder / config_name).write_text(config)
    (folder / "manifest.json").write_text(json.dumps([{"Config": config_name, "Layers": layers}]))
    subprocess.run(
        ["tar", "-cf", name, "manifest.json", config_name, *layers], cwd=folder, check=True
    )
    return folder / name, [folder / layer for layer in layers]


def _megabytes_below(pid):
    """The memory of a process's descendants, with shared pages counted once."""
    total = 0
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in children.read_text().split():
            words = Path(f"/proc/{child}/smaps_rollup").read_text().split()
            total += int(words[words.index("Pss:") + 1]) / 1024 + _megabytes_below(child)
    return total


def _measured(command, **options):
    """With the peak memory of all its processes together."""
    done, samples = threading.Event(), [0]

    def watch():
        while not done.wait(0.2):
            with contextlib.suppress(OSError, ValueError):
                samples.append(_megabytes_below(os.getpid()))

    threading.Thread(target=watch, daemon=True).start()
    cost = measure(command, ok=(0, 1), **options)
    done.set()
    return cost._replace(megabytes=max(cost.megabytes, *samples))


def main():
    folder = workspace("images")
    fleet, unpacked = folder / "fleet.yaml", folder / "unpacked"
    fleet.write_text(_FLEET)
    first, layers = _image(folder, "first.tar", 1)
    second, _ = _image(folder, "second.tar", 2)
    for stale in (unpacked, folder / "cache"):
        shutil.rmtree(stale, ignore_errors=True)
    unpacked.mkdir()
    env = {**os.environ, "XDG_CACHE_HOME": str(folder / "cache")}
    peer = os.environ.get("ARCHFLAGS_PEER")
    of_folder = [peer, "audit", fleet] if peer else [ARCHFLAGS, "audit", fleet, "--no-cache"]
    unpack = 'for layer; do tar -xf "$layer"; done'
    costs = {
        "tar": _measured(["sh", "-ec", unpack, "sh", *layers], cwd=unpacked),
        "Audit of the folder": _measured([*of_folder, unpacked]),
        "Audit of the image": _measured([ARCHFLAGS, "audit", fleet, first], env=env),
        "Again, with a new last layer": _measured([ARCHFLAGS, "audit", fleet, second], env=env),
    }
    size = int(_output("du", "-sb", unpacked).split()[0])
    rows = [(name, *(f"{figure:.1f}" for figure in cost)) for name, cost in costs.items()]
    print_table(f"An image of {size / 1e9:.2f} GB", ("Step", "Seconds", "CPU seconds", "MB"), rows)


if __name__ == "__main__":
    main()
