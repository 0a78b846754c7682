"""Running a shell command on an AVX-512 CPU, which qemu cannot emulate, by booting Linux in Bochs.

A boot takes about ten seconds, so a test file puts all its checks into one command.
"""

import os
import py_compile
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from support import missing, need, run, write

# Bochs 2.7 reports wrong sizes for compacted XSAVE areas, and Linux would switch AVX off.
# The self-tests of the kernel's ciphers and keys would be two thirds of the boot.
_KERNEL_OPTIONS = (
    "console=ttyS0,115200 quiet loglevel=1 mitigations=off nokaslr "
    "clearcpuid=xsaves,xsavec,pku,fsrm "
    "initcall_blacklist=crypto_algapi_init,load_system_certificate_list"
)
_BOOT_FILES = {
    "/usr/lib/ISOLINUX/isolinux.bin": "isolinux",
    "/usr/lib/syslinux/modules/bios/ldlinux.c32": "syslinux-common",
}
_INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
cd /job
# The loader would trust the same wrong sizes when it saves registers to bind a function.
export GLIBC_TUNABLES=glibc.cpu.hwcaps=-XSAVEC
echo "@@start"
sh /command 2>&1
echo "@@end"
# Changing a setting of the terminal waits until all output is sent.
stty -echo
poweroff -f
"""
_SETTINGS = """
megs: 192
cpu: model={cpu}, ips=200000000, ignore_bad_msrs=1
clock: sync=none
romimage: file=$BXSHARE/BIOS-bochs-latest, options=fastboot
display_library: term
sound: driver=dummy
speaker: enabled=0
log: log
ata0-master: type=cdrom, path=cd.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=serial
panic: action=fatal
error: action=ignore
info: action=ignore
"""
_TIMEOUT = 600


def _kernel():
    for folder in (Path(sys.prefix, "kernel/boot"), Path("/boot")):
        for image in sorted(folder.glob("vmlinuz-*")):
            if os.access(image, os.R_OK):
                return image
    return missing("a Linux kernel: .ci/run unpacks one into .venv/kernel")


def small_python(folder):
    """Copy what Python needs to start into the folder. Returns the command that runs it there."""
    home = folder / "python"
    library = home / sys.platlibdir / f"python{sysconfig.get_python_version()}"
    stdlib = Path(sysconfig.get_path("stdlib"))
    modules = "abc codecs io os encodings/__init__ encodings/aliases encodings/utf_8"
    for name in modules.split():
        py_compile.compile(stdlib / f"{name}.py", library / f"{name}.pyc", doraise=True)
    for shared in re.findall(r"=> (/\S+/libpython\S+)", run("ldd", sys.executable).stdout):
        run("strip", shared, "-o", home / Path(shared).name)
    run("strip", os.path.realpath(sys.executable), "-o", home / "python")
    return "PYTHONHOME=python LD_LIBRARY_PATH=python python/python -S -X utf8"


def _fill_root(root, folder, command):
    shutil.copytree(folder, root / "job", symlinks=True)
    busybox = need("busybox")
    files = [path for path in folder.rglob("*") if path.is_file()]
    listing = run("ldd", busybox, *files, check=False).stdout
    for library in set(re.findall(r"\s(/(?:usr/)?lib\S+) \(0x", listing)):
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])
    for name in ("bin", "proc"):
        (root / name).mkdir()
    shutil.copy(busybox, root / "bin")
    write(root, {"command": command, "init": _INIT})
    (root / "init").chmod(0o755)


def _make_disc(scratch, folder, command):
    _fill_root(scratch / "root", folder, command)
    boot = f"default linux\nlabel linux\nkernel linux\nappend initrd=initrd {_KERNEL_OPTIONS}\n"
    disc = write(scratch / "disc", {"isolinux.cfg": boot})
    shutil.copy(_kernel(), disc / "linux")
    for path, package in _BOOT_FILES.items():
        shutil.copy(path if os.path.exists(path) else missing(f"the package {package}"), disc)
    run("sh", "-c", f"find . | {need('cpio')} -o -H newc > ../disc/initrd", cwd=scratch / "root")
    bootable = "-b", "isolinux.bin", "-no-emul-boot", "-boot-load-size", "4", "-boot-info-table"
    run(need("genisoimage"), "-quiet", "-o", "cd.iso", *bootable, "disc", cwd=scratch)


def outputs_on(cpus, folder, command, scratch):
    """What the command prints, in a copy of `folder`, on each of these CPU models of Bochs."""
    bochs = need("bochs-bin", "bochs"), "-q", "-f", "bochsrc", "-rc", "debugger"
    _make_disc(scratch, folder, command)
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    machines = []
    try:
        for cpu in cpus:
            files = {"bochsrc": _SETTINGS.format(cpu=cpu), "debugger": "c\nq\n", "serial": ""}
            # Bochs locks the disc that it reads.
            home = write(scratch / cpu, files)
            shutil.copy(scratch / "cd.iso", home)
            machines.append(
                subprocess.Popen(bochs, cwd=home, env={**os.environ, "TERM": "dumb"}, **quiet)
            )
        for machine in machines:
            machine.wait(_TIMEOUT)
    finally:
        for machine in machines:
            machine.kill()
            machine.wait()
    printed = {cpu: (scratch / cpu / "serial").read_text(errors="replace") for cpu in cpus}
    found = {cpu: re.search(r"@@start\n(.*)@@end", text, re.S) for cpu, text in printed.items()}
    assert all(found.values()), printed
    return {cpu: own[1] for cpu, own in found.items()}
