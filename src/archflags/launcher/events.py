"""The log in which launchers tell archflags what they did, one line of three fields an event."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from archflags.reporting import is_verbose, logger

_POLL_SECONDS = 0.2


class Event(NamedTuple):
    #: `compile`, `replace`, `keep`, `drop`, `configure` or `refuse`: the subject is a source's
    #: flag. `object` or `assembly`: it is the file made from the source. `link`: it is the record
    #: of a link. `unheld`: it is the folder where a GCC that no launcher saw linked the file
    #: `source`. `unable`: it is a compiler that is too old. `explain`: it is a line of the verbose
    #: log. `notice`: it is a message for the user. `types`: it says who asked for a source's `-g`.
    action: str
    subject: str
    source: str


def _parse(lines: list[bytes]) -> list[Event]:
    rows = (line.decode(errors="surrogateescape").rstrip("\n").split("\t", 2) for line in lines)
    return [Event(*row) for row in rows if len(row) == 3]


def _follow(log: Path, ended: threading.Event) -> None:
    with log.open("rb") as stream:
        while True:
            is_last = ended.wait(_POLL_SECONDS)
            for event in _parse(stream.readlines()):
                if event.action == "explain":
                    logger().info("%s", event.subject)
            if is_last:
                return


@contextmanager
def recording(log: Path) -> Iterator[list[Event]]:
    """Start a log, to be named in $ARCHFLAGS_LOG. The list is filled when the block ends."""
    log.touch()
    events: list[Event] = []
    ended = threading.Event()
    follower = threading.Thread(target=_follow, args=(log, ended))
    if is_verbose():
        follower.start()
    try:
        yield events
    finally:
        ended.set()
        if follower.is_alive():
            follower.join()
        events += _parse(log.read_bytes().splitlines())
