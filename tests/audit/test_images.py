"""Container images in each form, their layers and platforms, and the report on them."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from archflags.audit import workers
from archflags.audit.contents.store import Store
from archflags.audit.report import json_report, text_report
from archflags.errors import ArchflagsError
from support import archflags, fleet_file, need, run
from support.binaries import V1, V2, V3, V4, audited, build, host, wheel
from support.images import (
    BARE,
    GLIBC_LOADER,
    LIBC,
    RETURNS_ONE,
    START,
    WIDE,
    Layout,
    image,
    tar_bytes,
)

HOSTS = [host(V1, os="centos-7", name="old"), host(V3, os="alpine-3.20", name="new")]
BASE = {"lib64/ld-linux-x86-64.so.2": Path(GLIBC_LOADER), "etc": None}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    named = [*BARE, "-Wl,-soname,liba.so"]
    plain = build(folder / "plain.so", RETURNS_ONE, *named)
    return {
        "plain": plain,
        "wide": build(folder / "wide.so", WIDE, "-mavx", *named),
        "app": build(folder / "app", START, *BARE, plain),
        "user": build(folder / "user.so", "int f(void); int g(void) { return f(); }", *BARE, plain),
    }


def app_layer(made, library="wide"):
    return {"usr/bin/app": made["app"], "usr/lib/liba.so": made[library]}


def judged(path, hosts=HOSTS, **options):
    return audited(path, hosts=hosts, **{"cache": True, **options})


def starts(found):
    return [outcome.full_verdict for outcome in found.starts[0].outcomes]


def text(found):
    return text_report(found, lambda words, _: words)


@pytest.fixture(scope="module")
def layout(tmp_path_factory, made):
    """Made by umoci, which also writes the whiteout for a file that a later layer deletes."""
    folder, umoci = tmp_path_factory.mktemp("umoci"), need("umoci")
    name = f"--image={folder}/oci:latest"
    run(umoci, "init", "--layout", folder / "oci")
    run(umoci, "new", name)
    for path, source in {
        GLIBC_LOADER[1:]: GLIBC_LOADER,
        "gone.so": made["wide"],
        **app_layer(made),
    }.items():
        run(umoci, "insert", "--rootless", name, os.path.realpath(source), f"/{path}")
    run(umoci, "insert", "--rootless", name, "--whiteout", "/gone.so")
    run(umoci, "config", name, "--config.entrypoint=app")
    return folder / "oci"


@pytest.mark.parametrize(
    "form", ["layout", "oci-archive", "docker-archive", "dir", "zstd", "gzipped", "in-a-folder"]
)
def test_each_form(layout, tmp_path, form):
    copy = [
        need("skopeo"),
        "--insecure-policy",
        "--tmpdir",
        tmp_path,
        "copy",
        f"oci:{layout}:latest",
    ]
    path = layout if form == "layout" else tmp_path / "image"
    if form == "zstd":
        run(*copy, "--dest-compress-format=zstd", f"dir:{tmp_path}/dir", "--dest-compress")
        path = tmp_path / "dir"
        assert any(blob.read_bytes()[:4] == b"\x28\xb5\x2f\xfd" for blob in path.iterdir())
    elif form == "gzipped":
        run("tar", "-czf", path, "-C", layout.parent, "oci")
    elif form == "in-a-folder":
        run(*copy, f"docker-archive:{path}")
        path = tmp_path
    elif form != "layout":
        run(*copy, f"{form}:{path}")
    found = judged(path)
    assert starts(found) == ["fails", "ok"]
    assert "gone.so" not in str(json_report(found)) and "liba.so" in text(found)


def test_an_archive_of_docker_25_with_several_images(made, tmp_path):
    layout = Layout(tmp_path / "oci")
    images = [
        layout.image([BASE, app_layer(made, kind)], Cmd=["app"]) for kind in ("plain", "wide")
    ]
    for number, one in enumerate(images):
        one["annotations"] = {"io.containerd.image.name": f"app:{number}"}
    (layout.folder / "index.json").write_text(json.dumps({"manifests": images}))
    (layout.folder / "manifest.json").write_text('[{"Config": "unused", "Layers": []}]')
    run("tar", "-cf", tmp_path / "saved.tar", "-C", layout.folder, ".")
    found = judged(tmp_path / "saved.tar")
    assert [(one.image[-7:], one.outcomes[0].verdict) for one in found.starts] == [
        ("[app:0]", "ok"),
        ("[app:1]", "fails"),
    ]


@pytest.mark.parametrize(
    ("layer", "verdict"),
    [
        ({"opt/x/.wh.w.so": b""}, "ok"),
        ({"opt/.wh.x": b""}, "ok"),
        ({"opt/x/new": b"", "opt/x/.wh..wh..opq": b""}, "ok"),
        ({"opt/x": b"now a file"}, "ok"),
        ({"opt/x/w.so": "-> /nowhere"}, "ok"),
        ({"opt/x": None}, "fails"),
        ({"opt/.wh.y": b""}, "fails"),
        ({"kept.so": "=> opt/x/w.so", "opt/z/.wh..wh..opq": b""}, "fails"),
    ],
)
def test_a_later_layer_hides_files(made, tmp_path, layer, verdict):
    assert judged(image(tmp_path, [{"opt/x/w.so": made["wide"]}, layer, b""])).verdict == verdict


def test_a_whiteout_spares_its_own_layer(made, tmp_path):
    layer = {"opt/w.so": made["wide"], "opt/.wh..wh..opq": b""}
    assert judged(image(tmp_path, [{"opt/a": b""}, layer])).verdict == "fails"


def test_each_host_gets_its_platform(made, tmp_path):
    layout = Layout(tmp_path)
    builds = {"linux/amd64/v2": "plain", "linux/amd64/v3": "wide", "linux/arm64": "wide"}
    images = [
        layout.image([BASE, app_layer(made, kind)], platform, Cmd=["app"])
        for platform, kind in builds.items()
    ]
    unsaved = {
        "digest": f"sha256:{'0' * 64}",
        "platform": {**images[0]["platform"], "variant": "v4"},
    }
    layout.finish(*images, unsaved, layout.image([b"an attestation"], "unknown/unknown"))
    found = judged(tmp_path, [host(V1), host(V2), host(V3), host(V4)])
    assert [one.verdict for one in found.results[0].outcomes] == [
        "likely-fails",
        "ok",
        "ok",
        "unknown",
    ]
    rows = [
        (row["host"], row["platform"], row["verdict"]) for row in json_report(found)["entry_points"]
    ]
    assert (V2, "linux/amd64/v2", "ok") in rows and (V3, "linux/amd64/v3", "ok") in rows
    assert (V1, "linux/amd64/v2", "likely-fails") in rows and len(rows) == 4


@pytest.mark.parametrize(
    ("platform", "verdict"), [("linux/arm64", "fails"), ("windows/amd64", "unknown")]
)
def test_an_image_for_other_hosts(tmp_path, platform, verdict):
    assert judged(image(tmp_path, [BASE], platform=platform)).verdict == verdict


@pytest.mark.parametrize(
    ("command", "script", "expected", "words"),
    [
        (["absent"], b"", "fails fails", "not in the image"),
        (["/bin/sh", "-c", "exec app --port 80"], b"", "fails ok", "liba.so"),
        (["/bin/sh", "-c", "/usr/bin/absent"], b"", "fails fails", "not in the image"),
        (["/bin/sh", "-c", "cd /tmp && echo hello"], b"", "ok ok", "starts on old, new"),
        (["./go", "app"], b'#!/bin/sh\nexec "$@"\n', "fails ok", "It is a script"),
        (["./go"], b"#!/bin/sh\nexec app\n", "fails ok", "liba.so"),
        (["./go"], b"#!/bin/sh\r\ntrue\r\n", "fails fails", "Windows line ends"),
        (["./go"], b"#!/bin/env python\n", "fails fails", "'python'"),
        (["./go"], b"true\n", "fails fails", "Add a #! line"),
    ],
)
def test_the_entry_point(made, tmp_path, command, script, expected, words):
    shell = build(tmp_path / "sh", START + RETURNS_ONE, *BARE, "-static")
    layers = [BASE, app_layer(made), {"bin/sh": shell, "bin/env": "-> sh", "srv/go": script}]
    found = judged(image(tmp_path / "image", layers, Entrypoint=command, WorkingDir="/srv"))
    assert starts(found) == expected.split()
    assert text(found).startswith("Entry point of") and words in text(found)


def test_one_fault_is_reported_once_under_its_package(made, tmp_path):
    packaged = {
        "usr/lib/liba.so": made["wide"],
        "var/lib/dpkg/info/liba1:amd64.list": b"/lib/liba.so\n",
        "lib": "-> usr/lib",
    }
    users = {"usr/bin/app": made["app"], **{f"usr/lib/libu{n}.so": made["user"] for n in range(9)}}
    path = image(tmp_path, [BASE, packaged, users])
    found = judged(path)
    assert text(found).startswith("fails: 1 of 13 files, on 1 of 2 hosts")
    assert "In package liba1, in layer 2 (COPY step2 /): 1 file" in text(found)
    assert "It is loaded by app, libu0.so, libu1.so and 7 more" in text(found)
    rows = {
        Path(row["file"]).name: row for row in json_report(found)["results"] if row["host"] == "old"
    }
    assert [rows[name]["verdict"] for name in ("liba.so", "libu0.so", "app")] == [
        "fails",
        "ok",
        "fails",
    ]
    assert rows["libu0.so"]["blocked_by"] == ("/usr/lib/liba.so",)

    excused = judged(path, ignore=("*/liba.so*", "*/libitm.so*"))
    assert excused.verdict == "ok" and "Ignored: " in text(excused)
    assert "no audited file matches */libitm.so*." in text(excused)


def test_a_drivers_library_is_listed_as_needed(tmp_path):
    cuda = build(tmp_path / "libcuda.so.1", RETURNS_ONE, *BARE, "-Wl,-soname,libcuda.so.1")
    layer = {**BASE, "app": build(tmp_path / "app", START, *BARE, cuda)}
    found = judged(image(tmp_path / "image", [layer], Cmd=["/app"]))
    assert found.verdict == "ok" and found.starts[0].outcomes[0].needs == ("libcuda.so.1",)


def test_a_jar_inside_uses_the_images_libraries(made, tmp_path):
    jar = wheel(tmp_path / "x.jar", {"native/user.so": made["user"]})
    whole = {**BASE, "usr/lib/liba.so": made["plain"], "x.jar": jar}
    assert judged(image(tmp_path / "whole", [whole])).verdict == "ok"
    found = judged(image(tmp_path / "lacking", [{**BASE, "x.jar": jar}]))
    assert "native/user.so: needs liba.so, which the image does not have" in text(found)
    packed = wheel(tmp_path / "p.whl", {"p/w.so": made["wide"]})
    assert judged(image(tmp_path / "wide", [{"p.whl": packed}])).verdict == "fails"


def test_a_root_brings_its_own_libc(tmp_path):
    program = build(tmp_path / "app", "int main() {}")
    (tmp_path / "root.tar").write_bytes(tar_bytes({**BASE, LIBC[1:]: Path(LIBC), "app": program}))
    (tmp_path / "root").mkdir()
    run("tar", "-xf", tmp_path / "root.tar", "-C", tmp_path / "root")
    fleet = fleet_file(tmp_path, "hosts: [{cpu: core2, os: rocky-8}]")
    for arguments in (["root.tar"], ["root"], ["--root", "root"], ["--root", "root", "/app"]):
        assert archflags("audit", fleet, "--strict", *arguments, cwd=tmp_path).stdout.startswith(
            "ok"
        )
    assert "GLIBC_2.34" in archflags("audit", fleet, program, check=False).stdout
    assert (
        archflags("audit", fleet, "--root", tmp_path / "root", program, check=False).returncode == 2
    )


def test_a_damaged_image_is_an_error(made, tmp_path):
    path = image(tmp_path / "oci", [BASE, app_layer(made)])
    layer = max((path / "blobs/sha256").iterdir(), key=lambda blob: blob.stat().st_size)
    layer.write_bytes(layer.read_bytes()[:-9])
    with pytest.raises(ArchflagsError, match="layer 1: truncated or malformed"):
        judged(path)
    layer.unlink()
    with pytest.raises(ArchflagsError, match=r"layer 1: .*missing"):
        judged(path)


def test_a_second_audit_reads_only_what_changed(made, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    first = judged(image(tmp_path / "1", [BASE, app_layer(made)], Cmd=["app"]))
    unpacked, read = [], []
    unpack, attempt = Store._unpack, workers._attempt
    monkeypatch.setattr(Store, "_unpack", lambda *given: unpacked.append(1) or unpack(*given))
    monkeypatch.setattr(workers, "_attempt", lambda job: read.append(job.name) or attempt(job))
    assert judged(tmp_path / "1") == first and not unpacked and not read

    later = {"usr/lib/liba.so": made["plain"]}
    assert starts(judged(image(tmp_path / "2", [BASE, app_layer(made), later], Cmd=["app"]))) == [
        "ok",
        "ok",
    ]
    assert (unpacked, read) == ([1], ["/usr/lib/liba.so"])

    # Another fleet, and a damaged cache, cost time and nothing else.
    assert starts(judged(tmp_path / "1", [host(V2)])) == ["fails"]
    for kept in (tmp_path / "cache/archflags/audit").iterdir():
        kept.write_bytes(kept.read_bytes()[:-1])
    assert judged(tmp_path / "1") == first


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("stage", ["unpacking", "reading 20 files"])
def test_a_signal_leaves_nothing_behind(tmp_path, number, stage):
    libc = Path(LIBC).read_bytes()
    (tmp_path / "x.tar").write_bytes(tar_bytes({f"{n}.so": libc + bytes(n) for n in range(20)}))
    (tmp_path / "scratch").mkdir()
    fleet = fleet_file(tmp_path, "hosts: [core2]")
    command = [sys.executable, "-m", "archflags", "audit", fleet, "--no-cache", tmp_path / "x.tar"]
    env = {**os.environ, "TMPDIR": str(tmp_path / "scratch")}
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=env, start_new_session=True
    ) as process:
        next(line for line in process.stderr if stage in line)
        # A terminal signals the whole group.
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode not in (0, 1, 2) and not os.listdir(tmp_path / "scratch")
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


def test_code_beside_an_image_is_not_passed(made, tmp_path):
    (image(tmp_path, [BASE]) / "extra.so").write_bytes(made["wide"].read_bytes())
    assert judged(tmp_path).verdict == "unknown"
