"""Small roots with this machine's real loaders, and images of them."""

import gzip
import hashlib
import io
import json
import os
import shutil
import tarfile
from pathlib import Path

from support import need, run

GLIBC_LOADER, MUSL_LOADER = "/lib64/ld-linux-x86-64.so.2", "/lib/ld-musl-x86_64.so.1"
LIBC = "/lib/x86_64-linux-gnu/libc.so.6"
#: Programs with no C library are quick to audit, and the real loaders still start them.
BARE = ["-nostdlib", "-fno-stack-protector"]
START = """
int f(void);
__attribute__((force_align_arg_pointer)) void _start(void) {
    __asm__ volatile("syscall" : : "a"(60), "D"(f() - 1));
}
"""
RETURNS_ONE = "int f(void) { return 1; }\n"
#: Every start of this one runs an AVX instruction.
WIDE = "volatile double x = 1; __attribute__((constructor)) int f(void) { return x * 1.5; }\n"


def copy_into(root, *paths):
    for path in paths:
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / path[1:])
    (root / "etc").mkdir(exist_ok=True)
    return root


def starts_in(root, program, env=None):
    """What the root's real loader makes of a program."""
    enter = [] if os.geteuid() == 0 else [need("unshare", "util-linux"), "--map-root-user"]
    chroot = shutil.which("chroot", path=f"{os.environ['PATH']}:/usr/sbin") or need("chroot")
    env = {"LD_LIBRARY_PATH": "", **(env or {})}
    return run(*enter, chroot, root, program, env=env, check=False).returncode == 0


def tar_bytes(members):
    """`members` maps names to a file, to bytes, to None for a folder, or to `-> target`."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.mode = 0o755
            if isinstance(content, str):
                arrow, info.linkname = content.split(" ", 1)
                info.type = tarfile.SYMTYPE if arrow == "->" else tarfile.LNKTYPE
            elif content is None:
                info.type = tarfile.DIRTYPE
            else:
                content = content.read_bytes() if isinstance(content, Path) else content
                info.size = len(content)
            archive.addfile(info, io.BytesIO(content) if info.size else None)
    return data.getvalue()


class Layout:
    """An OCI layout in the making."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "blobs/sha256").mkdir(parents=True)
        (folder / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')

    def _blob(self, content, kind):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        digest = hashlib.sha256(data).hexdigest()
        (self.folder / "blobs/sha256" / digest).write_bytes(data)
        media_type = f"application/vnd.oci.image.{kind}"
        return {"mediaType": media_type, "digest": f"sha256:{digest}", "size": len(data)}

    def image(self, layers, platform="linux/amd64", **settings):
        tars = [layer if isinstance(layer, bytes) else tar_bytes(layer) for layer in layers]
        fields = dict(zip(("os", "architecture", "variant"), platform.split("/"), strict=False))
        digests = [f"sha256:{hashlib.sha256(data).hexdigest()}" for data in tars]
        config = {
            **fields,
            "config": settings,
            "rootfs": {"type": "layers", "diff_ids": digests},
            "history": [{"created_by": f"COPY step{at} /"} for at in range(1, len(tars) + 1)],
        }
        blobs = [self._blob(gzip.compress(data, 1, mtime=0), "layer.v1.tar+gzip") for data in tars]
        manifest = {
            "schemaVersion": 2,
            "config": self._blob(config, "config.v1+json"),
            "layers": blobs,
        }
        return {**self._blob(manifest, "manifest.v1+json"), "platform": fields}

    def finish(self, *images):
        index = {"schemaVersion": 2, "manifests": images}
        top = self._blob(index, "index.v1+json") if images[1:] else images[0]
        top["annotations"] = {"org.opencontainers.image.ref.name": "latest"}
        (self.folder / "index.json").write_text(json.dumps({**index, "manifests": [top]}))
        return self.folder


def image(folder, layers, **settings):
    layout = Layout(folder)
    return layout.finish(layout.image(layers, **settings))
