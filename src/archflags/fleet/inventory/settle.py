"""From the records of listings to hosts, with the help of `names:` and the fleet's own entries.

A host that none of them describes is an error: leaving it out could raise the level.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from archflags.catalog.architectures import OtherArchitectureError
from archflags.catalog.lookup import cpu_named
from archflags.catalog.microarchs import shared_by
from archflags.catalog.site_words import Reading, deciding, readings
from archflags.catalog.systems import find_system
from archflags.errors import ArchflagsError
from archflags.fleet.entry import EVIDENCE_KEYS
from archflags.fleet.inventory.formats import Listing
from archflags.fleet.model import Host, SetAside
from archflags.fleet.ranges import as_ranges, names_in
from archflags.fleet.records import HostRecord, named_host, placed
from archflags.text import counted, grouped, shortened, shortened_list

_MOST_REASONS = 4
_MOST_NAMES = 10
_MOST_FAILURES = 200

Names = Mapping[str, str | None]


class _Unsettled(NamedTuple):
    listing: Listing
    record: HostRecord
    why: str


def _key(text: str) -> str:
    return " ".join(text.lower().split())


@lru_cache(maxsize=1024)
def _system(text: str) -> str:
    """A release that the catalog lacks stays as it was written, and `audit` says so."""
    system = find_system(text)
    return system.name if system else shortened(text, 60)


@lru_cache(maxsize=4096)
def _of_words(site_words: tuple[str, ...], meanings: tuple[str, ...]) -> Host | None:
    """`meanings` is what `names:` made of the host's other words."""
    given = [Reading(name, cpu_named(name), at_least=False) for name in meanings]
    found = deciding(given + readings(site_words))
    if not found:
        return None
    words = ", ".join(each.word for each in found)
    host = named_host(shared_by([each.cpu for each in found]), words)
    note = f"{words!r} counts as {host.level}; if the site means more by it, use `names:`"
    return host._replace(notes=(note,)) if found[0].at_least else host


def _by_words(
    record: HostRecord, words: Iterable[str], meanings: Iterable[str | None]
) -> Host | SetAside | None:
    try:
        host = _of_words(tuple(words), tuple(dict.fromkeys(filter(None, meanings))))
    except OtherArchitectureError as error:
        return SetAside(record.name or "", error.architecture, record.count)
    return host and placed(
        HostRecord(record.name, capture=host, count=record.count, without=record.without)
    )


def _as_listed(record: HostRecord, names: Names) -> Host | SetAside:
    """The host, with the site's words replaced. It is an error if that does not tell its CPU."""
    if record.doubt and not record.architecture:
        raise ArchflagsError(record.doubt)
    # EC2's types are listed with their provider.
    if meaning := names.get(_key(record.instance or "").removeprefix("aws/")):
        record = record._replace(instance=None, cpu=meaning)
    elif meaning := names.get(_key(record.cpu or "")):
        record = record._replace(cpu=meaning)
    if record.architecture or any(getattr(record, key) for key in EVIDENCE_KEYS):
        return placed(record)
    own = [word for word in record.site_words if word.lower() not in names]
    if host := _by_words(record, own, [names.get(word.lower()) for word in record.site_words]):
        return host
    if not record.site_words:
        raise ArchflagsError("the listing gives no features")
    raise ArchflagsError(
        f"no CPU is among the features {shortened(','.join(record.site_words), 80)}"
    )


class _NamePatterns:
    """The keys of `names:` that stand for several hosts: `n[1-4]` and `gpu-*`."""

    def __init__(self, names: Names) -> None:
        self._wild = [key for key in names if "*" in key]
        self._ranges: dict[str, list[str]] = {}
        for key in names:
            for host in _range(key):
                self._ranges.setdefault(host, []).append(key)

    def matching(self, host: str, texts: list[str]) -> list[str]:
        wild = [key for key in self._wild if any(fnmatchcase(text, key) for text in texts)]
        return self._ranges.get(host.lower(), []) + wild


def _by_other_names(
    record: HostRecord, names: Names, patterns: _NamePatterns
) -> Host | SetAside | None:
    """For a host that its listing leaves open, `names:` matches whatever it is called by."""
    called = (record.name, record.cpu, record.instance, *record.site_words, *record.labels)
    texts = [_key(text) for text in called if text and names]
    matching = patterns.matching(record.name or "", texts)
    return _by_words(record, (), map(names.get, texts + matching))


def _range(name: str) -> frozenset[str]:
    """The names that an entry's name stands for, in lower case."""
    try:
        return frozenset([name.lower(), *names_in(name.lower())])
    except ArchflagsError:
        return frozenset({name.lower()})


def _own_names(record: HostRecord) -> Iterator[str]:
    """A name that the user gave, and that of a capture without the prefix of its entry."""
    is_captured = record.capture or record.architecture
    if record.name and (is_captured or "name" in record.lines):
        yield from _range(record.name)
    if record.name and is_captured:
        yield record.name.rpartition("/")[2].lower()


def _in_place_of(record: HostRecord, host: Host | SetAside) -> Host | SetAside:
    count = record.count if host.count == 1 or "[" in host.name else host.count
    return host._replace(name=record.name or host.name, count=count)


def _error(unsettled: list[_Unsettled], *, is_all: bool) -> ArchflagsError:
    groups = list(grouped(unsettled, lambda each: each.why).values())
    names = [[shortened(each.record.name or "", 100) for each in group] for group in groups]
    lines = [
        f"{shortened_list(hosts, _MOST_NAMES)}: {group[0].why}"
        for hosts, group in zip(names[:_MOST_REASONS], groups, strict=False)
    ]
    if rest := [name for hosts in names[_MOST_REASONS:] for name in hosts]:
        lines.append(f"Also {shortened(as_ranges(rest), 1000)}")
    listing, record, _ = unsettled[0]
    word = record.cpu or record.instance or next(iter(record.labels), "")
    if listing.format == "slurm" or not word:
        word = ranges if len(ranges := as_ranges(names[0])) < 100 else names[0][0]
    lines += [
        "Under `hosts:` in a fleet file, say which CPU a word, a host or a pattern stands for:",
        f"  - inventory: {listing.files[0].name}",
        f"    names: {{{shortened(word, 100)!r}: CPU}}",
        "or add a capture or an entry with the host's name, which wins over the listing.",
    ]
    number = f"{'' if is_all else 'at least '}{counted(len(unsettled), 'host')}"
    line = next(iter(record.lines.values()), None)
    return ArchflagsError(
        f"it does not tell the CPU of {number}", "\n  ".join(lines), listing.files[0], line
    )


class _Settler:
    """Gives each listed record its hosts, and collects the records that nothing describes."""

    def __init__(self, own: list[HostRecord]) -> None:
        self._own = list(map(placed, own))
        self._namesakes: dict[str, list[int]] = {}
        for index, record in enumerate(own):
            for name in set(_own_names(record)):
                self._namesakes.setdefault(name, []).append(index)
        self._listed: set[int] = set()
        #: The files of one entry share their `names:`.
        self._patterns: dict[int, _NamePatterns] = {}
        self.unsettled: list[_Unsettled] = []

    def unlisted(self) -> list[Host | SetAside]:
        return [host for index, host in enumerate(self._own) if index not in self._listed]

    def hosts(self, listing: Listing) -> Iterator[Host | SetAside]:
        # An unknown name costs a search for near ones, so each failure is remembered.
        failures: dict[HostRecord, str] = {}
        if id(listing.names) not in self._patterns:
            self._patterns[id(listing.names)] = _NamePatterns(listing.names)
        patterns = self._patterns[id(listing.names)]
        for record in listing.records:
            system = listing.os or (record.os and _system(record.os))
            record = record._replace(os=None, without=record.without | listing.without)
            for host in self._settled(record, listing, patterns, failures):
                if isinstance(host, Host):
                    host = host._replace(os=host.os or system, listed_by=listing.format)
                yield host
            if len(failures) > _MOST_FAILURES and self.unsettled:
                raise _error(self.unsettled, is_all=False)

    def _settled(
        self,
        record: HostRecord,
        listing: Listing,
        patterns: _NamePatterns,
        failures: dict[HostRecord, str],
    ) -> list[Host | SetAside]:
        if indexes := self._namesakes.get((record.name or "").lower()):
            self._listed.update(indexes)
            return [_in_place_of(record, self._own[index]) for index in indexes]
        evidence = record._replace(name=None, count=1, labels=(), lines=())  # type: ignore[arg-type]
        if evidence not in failures:
            try:
                return [_as_listed(record, listing.names)]
            except ArchflagsError as error:
                failures[evidence] = ". ".join(filter(None, (error.cause, error.hint)))
        if host := _by_other_names(record, listing.names, patterns):
            return [host]
        self.unsettled.append(_Unsettled(listing, record, failures[evidence]))
        return []


def settle(listings: list[Listing], own: list[HostRecord]) -> list[Host | SetAside]:
    """The fleet's own hosts, then the listed ones. An own host takes the place of its namesakes."""
    settler = _Settler(own)
    listed = [host for listing in listings for host in settler.hosts(listing)]
    if settler.unsettled:
        raise _error(settler.unsettled, is_all=True)
    return settler.unlisted() + listed
