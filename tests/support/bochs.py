"""Running a shell command on an AVX-512 CPU, which qemu cannot emulate, by booting Linux in Bochs.

A boot takes about half a minute, so a test file puts all its checks into one command.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from support import missing, need, run, write

# Bochs 2.7 reports wrong sizes for compacted XSAVE areas, and Linux would switch AVX off.
_KERNEL_OPTIONS = (
    "console=ttyS0,115200 quiet loglevel=1 mitigations=off nokaslr "
    "clearcpuid=xsaves,xsavec,pku,fsrm"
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
sleep 1
poweroff -f
"""
_SETTINGS = """
megs: 512
cpu: model={cpu}, ips=200000000, ignore_bad_msrs=1
clock: sync=none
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
