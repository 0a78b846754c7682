"""The symbol versions that a file asks of its libraries. glibc's loader wants every one."""

from __future__ import annotations

from collections.abc import Iterable

from archflags.audit.binary import Needs
from archflags.audit.bundle import Binary
from archflags.audit.host_loader import HostLoader, is_runtime
from archflags.audit.loader import DL_FUNCTIONS
from archflags.audit.model import FAILS, LIKELY_FAILS, OK, UNKNOWN, VERDICTS, Finding, Kind
from archflags.catalog.systems import Span, origin_of
from archflags.text import parse_version, shortened_list, show_version

_OLDER_SYSTEM = "Build it on a system no newer than the host's, such as a manylinux image"
_OLDER_COMPILER = "build it with a compiler no newer than the host's"
_REMEDIES = {
    "libstdc++": f"Link it with -static-libstdc++, or {_OLDER_COMPILER}",
    "libgcc_s": f"Link it with -static-libgcc, or {_OLDER_COMPILER}",
}


def _newest(versions: Iterable[str]) -> str:
    """A number says more to people than a name, and the library's own family more than another."""
    return max(versions, key=lambda name: (name.startswith("GLIBC"), parse_version(name), name))


def _finding(needs: Needs, verdict: str, version: str, because: str, remedy: str) -> Finding:
    symbols = [symbol for symbol, own in needs.imports.items() if own == version]
    wanted = f"needs {version}" + (f" (for {shortened_list(symbols, 3)})" if symbols else "")
    if remedy == _OLDER_SYSTEM and not DL_FUNCTIONS.isdisjoint(symbols):
        remedy += ", and link it with -ldl there"
    cause = f"{wanted}, {because}"
    return Finding(verdict, cause, f"{remedy}.", topic=version, kind=Kind.SYMBOL_VERSION)


def of_shipped(needs: Needs, asked: list[str], library: Binary) -> Finding | None:
    """The loader only warns about a library that has no versions at all."""
    defined = library.dynamic.defined
    if not defined or not (lacking := [version for version in asked if version not in defined]):
        return None
    remedy = f"Ship a newer {library.file_name}, or build against the one that ships"
    return _finding(needs, FAILS, _newest(lacking), f"which {library.name} lacks", remedy)


def _offered(host: HostLoader, family: str) -> Span | None:
    openssl = host.system.openssl if host.system else None
    return {"GLIBC": host.libc_version, "GLIBCXX": host.glibcxx, "OPENSSL": openssl}[family]


def _on_host(version: str, library: str, host: HostLoader) -> tuple[str, str] | None:
    """A verdict and its reason. None if nothing tells."""
    lacks = f"which {library} of {host.subject} lacks"
    captured = host.versions.get(library, ())
    if version in captured:
        return OK, ""
    # A capture lists strings, and linkers store OMP_4.5 as the end of GOMP_4.5.
    if captured and f"G{version}" not in captured:
        return FAILS, lacks
    origin = origin_of(version)
    if origin is None and is_runtime(library) and version != "GLIBC_PRIVATE":
        return UNKNOWN, f"a version of {library} that archflags does not know"
    offered = origin and _offered(host, origin.family)
    # Only OpenSSL 3 numbers its versions by its releases.
    if not origin or not offered or (origin.family == "OPENSSL" and not library.endswith(".so.3")):
        return None
    release = host.system.base if host.system else ""
    if origin.version <= offered.first or release in origin.also_in:
        return OK, ""
    since = [parse_version(name) for name in origin.maybe_in if name.startswith(origin.family)]
    if min([origin.version, *since]) <= offered.last or release in origin.maybe_in:
        return LIKELY_FAILS, f"which only some updates of {host.subject} have"
    has = f"but {host.subject} has {origin.family}_{show_version(offered.first)}"
    return FAILS, has if version.startswith(origin.family) else lacks


def of_host(needs: Needs, asked: list[str], library: str, host: HostLoader) -> Finding | None:
    answers = {version: _on_host(version, library, host) for version in asked}
    known = {version: answer for version, answer in answers.items() if answer}
    verdict = max((verdict for verdict, _ in known.values()), key=VERDICTS.index, default=OK)
    if verdict != OK:
        version = _newest(version for version in known if known[version][0] == verdict)
        remedy = _REMEDIES.get(library.partition(".so")[0], _OLDER_SYSTEM)
        return _finding(needs, verdict, version, known[version][1], remedy)
    # A library that the host may not even have is listed as needed already.
    if (unchecked := set(answers) - set(known)) and host.has(library) and not is_runtime(library):
        cause = f"asks the host's {library} for {_newest(unchecked)}, which was not checked"
        return Finding(OK, cause, kind=Kind.SYMBOL_VERSION)
    return None
