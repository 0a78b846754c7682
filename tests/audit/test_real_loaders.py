"""The model of the loader, against the real loaders of glibc and musl in a chroot."""

import os
import shutil

import pytest

from support import need, run, write
from support.binaries import V1, V2, V3, audited, build, host
from support.images import (
    BARE,
    GLIBC_LOADER,
    LIBC,
    MUSL_LOADER,
    RETURNS_ONE,
    START,
    WIDE,
    copy_into,
    image,
    starts_in,
)

CALLS_G = "int g(void); int f(void) { return g(); }\n"
DEFINES_G = "int g(void) { return 1; }\n"


class Root:
    def __init__(self, folder, libc):
        self.top, self.libc, self.env = folder / "root", libc, {}
        self.loader = GLIBC_LOADER if libc == "glibc" else MUSL_LOADER
        if libc == "musl":
            need("musl-gcc", "musl-tools")
        copy_into(self.top, self.loader)

    def library(self, path, source=RETURNS_ONE, *flags, version=None, soname=None):
        if version:
            (self.top.parent / "versions").write_text(f"{version} {{ global: *; }};")
            flags = (*flags, f"-Wl,--version-script,{self.top.parent / 'versions'}")
        name = f"-Wl,-soname,{soname or os.path.basename(path)}"
        return build(self.top / path, source, *BARE, name, *flags)

    def program(self, *flags):
        options = f"-Wl,--allow-shlib-undefined,--dynamic-linker,{self.loader}"
        return build(self.top / "opt/bin/app", START, *BARE, options, *flags)

    def link(self, path, target):
        (self.top / path).parent.mkdir(parents=True, exist_ok=True)
        (self.top / path).symlink_to(target)

    def ldconfig(self):
        run(shutil.which("ldconfig", path="/sbin:/usr/sbin") or need("ldconfig"), "-r", self.top)


def rpath(path, new=True):
    return f"-Wl,--{'enable' if new else 'disable'}-new-dtags,-rpath,{path}"


def default_folder(root):
    root.program(root.library("usr/lib/liba.so"))


def off_the_path(root):
    root.program(root.library("opt/lib/liba.so"))


def only_on_this_machine(root):
    root.program(root.library("usr/lib/liba.so"), "-Wl,--no-as-needed", LIBC)


def link_to_this_machine(root):
    only_on_this_machine(root)
    root.link("usr/lib/libc.so.6", LIBC)


def absolute_link(root):
    root.program(root.library("opt/lib/liba.so"))
    root.link("usr/lib/liba.so", "/opt/lib/liba.so")


def library_path(root):
    off_the_path(root)
    root.env["LD_LIBRARY_PATH"] = "/nowhere:/opt/lib"


def chain(root, new):
    outer = root.library("opt/lib/liba.so", CALLS_G, root.library("opt/lib/libb.so", DEFINES_G))
    root.program(outer, rpath("/opt/lib", new))


def inherited_rpath(root):
    chain(root, new=False)


def inherited_runpath(root):
    chain(root, new=True)


def linked(root, folder):
    inner = root.library(f"{folder}/libb.so", DEFINES_G)
    root.program(root.library("real/liba.so", CALLS_G, inner, rpath("$ORIGIN")), rpath("/seen"))
    root.link("seen/liba.so", "../real/liba.so")


def origin_beside_the_link(root):
    linked(root, "seen")


def origin_beside_the_file(root):
    linked(root, "real")


def origin_in_a_linked_folder(root):
    inner = root.library("real/other/libb.so", DEFINES_G)
    outer = root.library("real/lib/liba.so", CALLS_G, inner, rpath("$ORIGIN/../other"))
    root.program(outer, rpath("/seen"))
    root.link("seen", "real/lib")


def latin1_folder(root):
    folder = os.fsdecode(b"caf\xe9")
    root.program(root.library(f"{folder}/liba.so"), rpath(f"/{folder}"))


def older_version(root):
    root.program(root.library("usr/lib/liba.so", version="A_2"))
    root.library("usr/lib/liba.so", version="A_1")


def no_versions(root):
    root.program(root.library("usr/lib/liba.so", version="A_2"))
    inner = root.library("usr/lib/libb.so", DEFINES_G, version="B_1")
    root.library("usr/lib/liba.so", CALLS_G, inner)


def undefined_symbol(root):
    root.program(root.library("usr/lib/liba.so"))
    root.library("usr/lib/liba.so", DEFINES_G)


def two_copies(root, new):
    root.program(root.library("good/liba.so"), rpath("/good", new))
    root.library("bad/liba.so", DEFINES_G)
    root.env["LD_LIBRARY_PATH"] = "/bad"


def rpath_and_library_path(root):
    two_copies(root, new=False)


def runpath_and_library_path(root):
    two_copies(root, new=True)


def hwcaps(root):
    root.program(root.library("opt/lib/glibc-hwcaps/x86-64-v2/liba.so"), rpath("/opt/lib"))


def configured(root):
    off_the_path(root)
    conf = {
        "etc/ld.so.conf": "include ld.so.conf.d/*.conf\n",
        "etc/ld.so.conf.d/a.conf": "/opt/lib",
    }
    write(root.top, conf)
    root.ldconfig()


def stale_cache(root):
    root.library("usr/lib/libz.so")
    root.ldconfig()
    off_the_path(root)
    write(root.top, {"etc/ld.so.conf": "/opt/lib # ours\n"})


def musl_path_file(root):
    off_the_path(root)
    write(root.top, {"etc/ld-musl-x86_64.path": "/lib\n/opt/lib\n"})


def no_interpreter(root):
    root.loader = "/opt/ld.so"
    default_folder(root)


def packed_relocations(root):
    source = "static int one = 1; static int *volatile at = &one; int f(void) { return *at; }"
    root.program(root.library("usr/lib/liba.so", source, "-Wl,-z,pack-relative-relocs"))


def executable_stack(root):
    root.program(root.library("usr/lib/liba.so", RETURNS_ONE, "-Wl,-z,execstack"))


#: Each layout, and whether it starts under glibc and under musl 1.2.3.
CASES = {
    default_folder: (True, True),
    off_the_path: (False, False),
    only_on_this_machine: (False, True),
    link_to_this_machine: (False, True),
    absolute_link: (True, True),
    library_path: (True, True),
    inherited_rpath: (True, True),
    inherited_runpath: (False, True),
    origin_beside_the_link: (True, True),
    origin_beside_the_file: (False, False),
    origin_in_a_linked_folder: (True, True),
    latin1_folder: (True, True),
    older_version: (False, True),
    no_versions: (True, True),
    undefined_symbol: (False, False),
    rpath_and_library_path: (True, False),
    runpath_and_library_path: (False, False),
    hwcaps: (True, False),
    configured: (True, False),
    stale_cache: (False, False),
    musl_path_file: (False, True),
    no_interpreter: (False, False),
    packed_relocations: (True, False),
    executable_stack: (True, True),
}


@pytest.mark.parametrize("libc", ["glibc", "musl"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
def test_the_model_agrees_with_the_loader(tmp_path, case, libc):
    root = Root(tmp_path, libc)
    case(root)
    starts = starts_in(root.top, "/opt/bin/app", root.env)
    assert starts == CASES[case][libc == "musl"]
    run("tar", "-C", root.top, "-cf", tmp_path / "layer.tar", ".")
    settings = {"Cmd": ["/opt/bin/app"], "Env": [f"{k}={v}" for k, v in root.env.items()]}
    packed = image(tmp_path / "image", [(tmp_path / "layer.tar").read_bytes()], **settings)
    hosts, expected = [host(os="rocky-8")], ["ok"] if starts else ["fails", "likely-fails"]
    found = audited(packed, hosts=hosts, cache=True)
    assert found.starts[0].outcomes[0].verdict in expected and found.verdict in expected
    if not root.env:
        assert audited(hosts=hosts, root=root.top, cache=True).verdict == found.verdict


def test_each_level_gets_its_own_hwcaps_folder(tmp_path):
    root = Root(tmp_path, "glibc")
    root.library("opt/lib/glibc-hwcaps/x86-64-v3/liba.so", WIDE, "-mavx")
    root.program(root.library("opt/lib/glibc-hwcaps/x86-64-v2/liba.so"), rpath("/opt/lib"))
    qemu = need("qemu-x86_64", "qemu-user")
    found = audited(root.top / "opt/bin/app", root=root.top, hosts=[host(V1), host(V2), host(V3)])
    for cpu, outcome in zip(
        ("core2duo", "Nehalem", "Haswell"), found.results[0].outcomes, strict=True
    ):
        ran = run(qemu, "-cpu", cpu, "-L", root.top, root.top / "opt/bin/app", check=False)
        assert (ran.returncode == 0) == (outcome.verdict == "ok") == (cpu != "core2duo")
