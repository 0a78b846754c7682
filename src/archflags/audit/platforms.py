"""Which build of a multi-platform image each host gets."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from archflags.audit.contents.images import Image
from archflags.audit.model import FAILS, LIKELY_FAILS, UNKNOWN, Finding, Kind
from archflags.fleet.model import Host
from archflags.isa.levels import LEVELS
from archflags.text import shortened_list


class Pick(NamedTuple):
    #: None if there is nothing to judge.
    image: Image | None
    finding: Finding | None = None


def _pick(builds: list[Image], host: Host) -> Pick:
    own = sorted((one for one in builds if one.is_x86_64), key=lambda one: one.level)
    listed = shortened_list(dict.fromkeys(one.platform for one in builds))
    if not own:
        cause = f"it has no build for x86-64, only {listed}"
        return Pick(
            None, Finding(FAILS, cause, "Build or save it for linux/amd64.", kind=Kind.LOADER)
        )
    if not (linux := [one for one in own if one.os == "linux"]):
        return Pick(None, Finding(UNKNOWN, f"not read: an image for {listed}", kind=Kind.UNREAD))
    if not (runnable := [one for one in linux if LEVELS[one.level] <= host.features]):
        lowest = linux[0]
        missing = shortened_list(sorted(LEVELS[lowest.level] - host.features))
        cause = f"needs {missing}: its lowest platform is {lowest.platform}"
        finding = Finding(LIKELY_FAILS, cause, "Add a build for linux/amd64.", kind=Kind.LEVEL)
        return Pick(lowest if lowest.layers is not None else None, finding)
    if (best := runnable[-1]).layers is not None:
        return Pick(best)
    cause = f"not read: it lists {best.platform}, whose layers were not saved"
    finding = Finding(UNKNOWN, cause, "Save every platform: skopeo copy --all.", kind=Kind.UNREAD)
    return Pick(next((one for one in runnable[::-1] if one.layers is not None), None), finding)


def pick_builds(builds: list[Image], hosts: Sequence[Host]) -> tuple[list[Pick], Image | None]:
    """Each host's best build. Also the plain one, if no host picks it: a pull may default to it."""
    picks = [_pick(builds, host) for host in hosts]
    plain = (one for one in builds if one.platform == "linux/amd64" and one.layers is not None)
    return picks, next((one for one in plain if all(one is not pick.image for pick in picks)), None)
