"""One bundle on every kind of host."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, cached_property

from archflags.audit.bundle import Binary, Bundle
from archflags.audit.contents.packages import find_owners
from archflags.audit.host_loader import HostLoader
from archflags.audit.ignore import Ignored
from archflags.audit.judging import Judged
from archflags.audit.linkage import View
from archflags.audit.load_graph import LoadGraph
from archflags.audit.loading import LoaderCheck
from archflags.audit.model import OK, Result
from archflags.audit.progress import Progress
from archflags.audit.verdicts import Verdicts
from archflags.fleet.model import Host, Runtime
from archflags.isa.levels import LEVELS

#: The first glibc to search glibc-hwcaps.
_HWCAPS_SINCE = (2, 33)


def _view(host: Host) -> View:
    offers = HostLoader.of(host)
    is_old = offers and offers.libc_version and offers.libc_version.first < _HWCAPS_SINCE
    levels = (level for level in View().hwcaps if LEVELS[level] <= host.features)
    return View(host.features, () if is_old else tuple(levels))


class BundleAudit:
    def __init__(
        self, bundle: Bundle, hosts: Sequence[Host], ignored: Ignored, progress: Progress
    ) -> None:
        self._bundle = bundle
        if bundle.system:
            # Hosts that differ only in their systems are then judged once.
            hosts = [host._replace(os=None, runtime=Runtime()) for host in hosts]
        loads = LoadGraph(bundle)
        judged = Judged(loads, set(map(_view, hosts)), progress)
        self.is_ignored = cache(lambda binary: ignored.covers(bundle.spelling(binary.name)))
        # Asking about every file shows which patterns match none.
        for binary in bundle.binaries if ignored.idle else ():
            self.is_ignored(binary)
        checks: dict[object, LoaderCheck] = {}
        alike: dict[object, Verdicts] = {}
        #: One for each host.
        self.verdicts: list[Verdicts] = []
        for host in hosts:
            system, key = (host.os, host.runtime), kind_of(host)
            if system not in checks:
                checks[system] = LoaderCheck(loads, HostLoader.of(host), self._owner)
            if key not in alike:
                alike[key] = Verdicts(
                    loads, judged, checks[system], host, _view(host), self.is_ignored
                )
            self.verdicts.append(alike[key])

    @cached_property
    def _owners(self) -> dict[str, str]:
        bundle = self._bundle
        files = [(item.location, item.file) for item in bundle.items]
        return find_owners(
            bundle.tree, bundle.store, files, [one.location for one in bundle.binaries]
        )

    def _owner(self, binary: Binary) -> str | None:
        return self._owners.get(binary.location)

    def result(self, binary: Binary) -> Result:
        found = {kind: kind.of_file(binary) for kind in dict.fromkeys(self.verdicts)}
        is_fine = all(outcome.full_verdict == OK for outcome in found.values())
        outcomes = tuple(found[kind] for kind in self.verdicts)
        return Result(binary.name, outcomes, None if is_fine else self._owner(binary))


def kind_of(host: Host) -> tuple[object, ...]:
    """All about a host that can change a verdict."""
    return host.features, host.usual, host.identity.vendor, host.os, host.runtime
