"""Findings about instructions, in words."""

from __future__ import annotations

from functools import cache

from archflags.audit.code.exposure import Route
from archflags.audit.code.functions import Functions
from archflags.audit.code.image import Image
from archflags.audit.code.opcodes import needs
from archflags.audit.code.rules import Rule
from archflags.audit.model import FAILS, UNKNOWN, Evidence, Finding, Kind
from archflags.binary.instructions import describe
from archflags.isa.features import FEATURES, Features, closure
from archflags.isa.levels import LEVELS, V2, V3, V4
from archflags.text import shortened_list
from archflags.toolchain.binutils import demangled

_LONGEST_NAME = 80
VERIFY_IT = "Run it under `archflags verify`."
_REBUILD = "Rebuild it under `archflags exec`, or get a build for older CPUs."


def function_name(image: Image, address: int) -> str:
    return image.place(address).function or ""


@cache
def _readable(symbol: str) -> str:
    return demangled([symbol])[0]


def _shortened(symbol: str) -> str:
    name = _readable(symbol)
    return name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}..."


def _where(image: Image, address: int) -> str:
    function, offset, member = image.place(address)
    within = "".join(f" in {_shortened(name)}" for name in (function, member) if name)
    return f"at {offset:#x}{within}"


def probable_flag(used: Features) -> str:
    """What makes a compiler use these features."""
    beyond = [FEATURES[name].flag for name in FEATURES if name in used - LEVELS[V4]]
    levels = [level for level in (V2, V3, V4) if used & LEVELS[V4] <= LEVELS[level]]
    if not used & LEVELS[V4]:
        return f"{' '.join(beyond[:3])} or -march=native"
    if beyond:
        return "-march=native"
    enough = next((FEATURES[name].flag for name in sorted(used) if used <= closure([name])), None)
    level = f"-march={levels[0]}"
    return f"{level}, -march=native or {enough}" if enough else f"{level} or -march=native"


def instruction_finding(functions: Functions, rule: Rule, route: Route, used: Features) -> Finding:
    """`used` is what the file was seen to need and the host lacks."""
    image, instruction = functions.image, route.instruction
    own = needs(instruction.code) & used
    features = [*sorted(own), *(name for name in FEATURES if name in used - own)]
    text, flag = describe(instruction).text, probable_flag(used)
    function, address, member = image.place(instruction.ip)
    outermost = _shortened(function_name(image, route.through[0])) if route.through[1:] else ""
    via = f", reached from {outermost}" if outermost else ""
    silent = "; lzcnt does not crash there, but gives wrong answers" if own == {"lzcnt"} else ""
    where = _where(image, instruction.ip)
    cause = f"needs {shortened_list(features)}: `{text}` {where}{via}; {rule.reason}{silent}"
    remedy = f"Probably built with {flag}. {_REBUILD}"
    if rule.verdict == UNKNOWN:
        remedy = VERIFY_IT
    start, end = (edge + address - instruction.ip for edge in functions.around(instruction))
    evidence = Evidence(
        tuple(features),
        text,
        function and _readable(function),
        address,
        member,
        flag,
        rule.name,
        function,
        start,
        end,
    )
    return Finding(rule.verdict, cause, remedy, evidence)


def intel_only_finding() -> Finding:
    cause = "refuses to start on any CPU but Intel's, as Intel's compilers make it do under -x"
    return Finding(FAILS, cause, "Rebuild it with -march in place of -x or -fast.", kind=Kind.LEVEL)


def unreadable_finding(image: Image, address: int) -> Finding:
    cause = f"cannot decode the bytes {_where(image, address)}: data, or instructions as new as APX"
    return Finding(UNKNOWN, cause, VERIFY_IT, kind=Kind.UNREAD)
