"""The architectures besides x86-64, whose hosts are set aside."""

from __future__ import annotations

import re

from archflags.errors import ArchflagsError

# As Linux, Go, Debian and the clouds spell them.
_MACHINES = (
    r"aarch64(?:_be)?|arm(?:64(?:_mac|e)?|v\d\w*|hf|el)?|(?:ppc|powerpc)(?:64)?(?:le|el)?|s390x?"
    r"|riscv\d*|loong(?:arch)?64|mips\w{0,6}|sparc\w{0,3}|sun4[uv]|parisc\d*|sw_64|ia64|e2k"
    r"|i[3-6]86|386"
)
_SYNONYMS = {"arm64": "aarch64", "arm64_mac": "aarch64", "ppc64el": "ppc64le", "386": "i386"}
# Words in the names of CPUs.
_PRODUCTS = {
    "aarch64": r"aarch64|arm(64|v\d\w*)?\b|apple (silicon|[am]\d)|graviton|neoverse|cortex|ampere"
    r"|altra|axion|cobalt|grace\b|gh200|gb[23]00|kunpeng|phytium|yitian|snapdragon|a64fx|thunderx"
    r"|raspberry|jetson|tegra|rockchip|bcm2\d",
    "ppc64le": r"power ?(\d|pc)|ppc",
    "loongarch64": r"loong",
    "riscv64": r"risc-?v|sifive",
    "s390x": r"s390|ibm z\d*\b",
    "sparc64": r"(ultra)?sparc",
    "ia64": r"itanium",
}
_X86_WORDS = r"(?i)\b(xeon|epyc|ryzen|opteron|pentium|celeron|hygon|amd|x86|intel(?!.*itanium))"


class OtherArchitectureError(ArchflagsError):
    """What was named or captured is not x86-64."""

    def __init__(self, cause: str, architecture: str) -> None:
        super().__init__(cause, "It needs a build of its own. In a fleet, it is set aside.")
        self.architecture = architecture


def other_architecture(machine: str) -> str | None:
    """The architecture that `uname -m` or its kin names, if it is known to be another."""
    machine = machine.strip().lower()
    return _SYNONYMS.get(machine, machine) if re.fullmatch(_MACHINES, machine) else None


def architecture_of_product(name: str) -> str | None:
    """The architecture of `Graviton3`. Ampere beside Xeon is a GPU, and drops no host."""
    if re.search(_X86_WORDS, name):
        return None
    found = (key for key, words in _PRODUCTS.items() if re.search(rf"(?i)\b({words})", name))
    return (other_architecture(name) if not name.isdigit() else None) or next(found, None)
