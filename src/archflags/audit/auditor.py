"""Going through loose files, archives, roots and images, which may hold one another."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from archflags.audit.binary import APPIMAGE, PYINSTALLER
from archflags.audit.bundle import Bundle, Form, Item, Unread
from archflags.audit.bundle_audit import BundleAudit
from archflags.audit.contents import images
from archflags.audit.contents.formats import Format
from archflags.audit.contents.images import Image
from archflags.audit.contents.limits import Budget, LimitError
from archflags.audit.contents.store import Store
from archflags.audit.contents.tree import DiskTree, Tree
from archflags.audit.entry_point import find_entry_point
from archflags.audit.ignore import Ignored, Spelling
from archflags.audit.installed import form_of, installed
from archflags.audit.merging import NO_CODE, joined, merged, spread
from archflags.audit.model import Outcome, Result, Start, in_order
from archflags.audit.own_loader import brings_loader
from archflags.audit.platforms import pick_builds
from archflags.audit.progress import Progress
from archflags.binary.file import MalformedError
from archflags.errors import ArchflagsError
from archflags.fleet.model import Fleet, Host
from archflags.text import grouped, shortened

_LONGEST_STEP = 60
#: `docker export` and debootstrap give such archives. A package of the C library is no system.
_MAY_BE_ROOT = (Format.TAR, Format.COMPRESSED, Format.CPIO)


class Auditor:
    """Its methods take the hosts to judge for, and give one outcome for each."""

    def __init__(self, fleet: Fleet, store: Store, progress: Progress) -> None:
        self._fleet, self._store, self._progress = fleet, store, progress
        self.ignored = Ignored(fleet)
        self.errors: list[ArchflagsError] = []
        self.starts: list[Start] = []
        self.skipped, self.uses_hosts = 0, False

    def _audit(self, bundle: Bundle, hosts: Sequence[Host], name: str = "") -> BundleAudit:
        found = BundleAudit(bundle, hosts, self.ignored, self._progress)
        self.uses_hosts |= bool(bundle.binaries) and not bundle.system
        # A system may hold damaged files on purpose, as a language's test data does.
        for binary in () if bundle.system else bundle.binaries:
            if binary.unread and binary.unread.is_malformed and not found.is_ignored(binary):
                file = f"{name}: {binary.name}" if name else binary.name
                self.errors.append(ArchflagsError(binary.unread.cause, binary.unread.remedy, file))
        return found

    def _within(
        self,
        bundle: Bundle,
        hosts: Sequence[Host],
        budget: Budget | None,
        named: Iterable[str] = (),
    ) -> list[Result]:
        """The results of the archives in a bundle, and of what its programs have packed."""
        items = bundle.archives
        for binary in bundle.binaries:
            if binary.needs and binary.needs.packer:
                form = {PYINSTALLER: Format.PYINSTALLER, APPIMAGE: Format.APPIMAGE}
                file = binary.file._replace(format=form[binary.needs.packer])
                items.append(Item(binary.name, binary.location, file))
        results = []
        for item in items:
            is_wheel = item.name.lower().endswith(".whl") and not bundle.system
            is_vital = is_wheel or item.name in named
            found = self._archive(item, bundle, hosts, budget, is_vital=is_vital)
            is_empty = all(result.outcomes[0].findings == (NO_CODE,) for result in found)
            if is_empty and not is_vital:
                is_counted = bundle.form in (Form.LOOSE, Form.SYSTEM)
                self.skipped += is_counted and item.file.format is not Format.PYINSTALLER
            else:
                results += found
        return results

    def _archive(
        self,
        item: Item,
        bundle: Bundle,
        hosts: Sequence[Host],
        outer: Budget | None,
        *,
        is_vital: bool,
    ) -> list[Result]:
        """`is_vital`: if it is damaged, that is an error as well as an `unknown`."""
        spelling = bundle.spelling(item.name)
        is_ignored = self.ignored.covers(spelling)
        self._progress.say(f"unpacking {item.name}", item.file.size)
        try:
            budget = Budget(item.file.size, outer)
            listing = self._store.members(item.file, item.name, budget)
            form = form_of(item, listing)
            tree, names = installed(listing, form)
            for top in filter(None, (tree, tree.sole_folder()) if form is Form.ARCHIVE else ()):
                if images.is_layout(top, self._store):
                    return self.image(top, item.name, spelling, hosts, budget)
                if item.file.format in _MAY_BE_ROOT and brings_loader(top):
                    return self.system(top, item.name, spelling, hosts, budget=budget)
            items = [Item(names.get(at, at), at, file) for at, file in tree.walk()]
            inner = Bundle(form, tree, self._store, items, spelling.member, outer=bundle.system)
            packed = self._within(inner, hosts, budget)
            if not inner.binaries and not packed:
                return [Result(item.name, (Outcome((NO_CODE,)),) * len(hosts))]
            own = (kind.of_archive() for kind in self._audit(inner, hosts, item.name).verdicts)
            return [Result(item.name, merged(own, packed))]
        except ArchflagsError as error:
            is_limit = isinstance(error, LimitError)
            # Once the archive around it is past a limit too, nothing more of that is read.
            if is_limit and outer:
                outer.spend()
            is_error = (is_limit and not bundle.system) or (
                is_vital and isinstance(error, MalformedError)
            )
            if is_error and not is_ignored:
                self.errors.append(error.at(item.name))
            finding = Unread.of(error).finding._replace(ignored=is_ignored)
            return [Result(item.name, (Outcome((finding,)),) * len(hosts))]

    def loose(self, items: list[Item], named: set[str], hosts: Sequence[Host]) -> list[Result]:
        def spelling(name: str) -> Spelling:
            return Spelling.on_disk(self._fleet, name)

        bundle = Bundle(Form.LOOSE, DiskTree("/"), self._store, items, spelling)
        self.skipped += len(items) - len(bundle.binaries) - len(bundle.archives)
        results = list(map(self._audit(bundle, hosts).result, bundle.binaries))
        return joined(results, self._within(bundle, hosts, None, named))

    def system(
        self,
        tree: Tree,
        name: str,
        spelling: Spelling,
        hosts: Sequence[Host],
        *,
        tops: Sequence[str] = ("/",),
        image: Image | None = None,
        budget: Budget | None = None,
    ) -> list[Result]:
        """Each file of a root or an image, as `NAME:/path`, after its entry point's own faults."""
        files = {at: file for top in tops for at, file in tree.walk(top)}
        items = [Item(at, at, file) for at, file in files.items()]
        settings = image.settings if image else images.Settings()
        environment = {**settings.environment, "PWD": settings.folder}
        self._progress.say(f"reading what the files of {name} load")
        bundle = Bundle(Form.SYSTEM, tree, self._store, items, spelling.member, environment)
        self.skipped += len(items) - len(bundle.binaries) - len(bundle.archives)
        found = self._audit(bundle, hosts)
        results = joined(
            list(map(found.result, bundle.binaries)), self._within(bundle, hosts, budget)
        )
        layers = {n: _layer_name(n, one) for n, one in enumerate((image and image.layers) or (), 1)}
        results = [
            result._replace(
                file=f"{name}:{result.file}",
                layer=layers.get(files[result.file].layer) if result.file in files else None,
            )
            for result in results
        ]
        if image and settings.command:
            entry = find_entry_point(bundle, settings)
            ignored = self.ignored.covers(spelling)
            own = tuple(finding._replace(ignored=ignored) for finding in entry.findings)
            outcomes = [kind.of_start(entry.programs) for kind in found.verdicts]
            outcomes = [one._replace(findings=in_order((*own, *one.findings))) for one in outcomes]
            start = Start(name, image.platform, settings.command, tuple(outcomes), entry.is_script)
            self.starts.append(start)
            results.insert(0, Result(name, (Outcome(own),) * len(hosts)))
        return results

    def image(
        self, layout: Tree, name: str, spelling: Spelling, hosts: Sequence[Host], budget: Budget
    ) -> list[Result]:
        found = images.find_images(layout, self._store)
        if not found:
            raise MalformedError("its manifest lists no image")
        tagged, results = grouped(found, lambda image: image.tag), []
        for tag, builds in tagged.items():
            own_name = f"{name}[{tag}]" if len(tagged) > 1 else name
            results += self._builds(builds, layout, own_name, spelling, hosts, budget)
        for location in images.strays(layout, found):
            unread = Unread("not read: it lies beside an image", "Audit it by itself.").finding
            outcome = Outcome(
                (unread._replace(ignored=self.ignored.covers(spelling.member(location))),)
            )
            results.append(Result(name + location, (outcome,) * len(hosts)))
        return results

    def _builds(
        self,
        builds: list[Image],
        layout: Tree,
        name: str,
        spelling: Spelling,
        hosts: Sequence[Host],
        budget: Budget,
    ) -> list[Result]:
        """One image's platforms, each for the hosts that get it. The first result is its own."""
        picks, plain = pick_builds(builds, hosts)
        ignored = self.ignored.covers(spelling)
        own = [[pick.finding._replace(ignored=ignored)] if pick.finding else [] for pick in picks]
        files = []
        for build in builds:
            if not (
                places := [at for at, pick in enumerate(picks) if build in (pick.image, plain)]
            ):
                continue
            shown = f"{name}[{build.platform}]" if len(builds) > 1 else name
            tree = images.unpack(build, layout, self._store, budget, self._progress.say)
            chosen, first = [hosts[at] for at in places], len(self.starts)
            found = self.system(tree, shown, spelling, chosen, image=build, budget=budget)
            for number, start in enumerate(self.starts[first:], first):
                pairs = zip(places, start.outcomes, strict=True)
                outcomes = [
                    one._replace(findings=in_order([*own[at], *one.findings])) for at, one in pairs
                ]
                self.starts[number] = start._replace(outcomes=spread(outcomes, places, len(hosts)))
            if build.settings.command:
                for at, outcome in zip(places, found.pop(0).outcomes, strict=True):
                    own[at] += outcome.findings
            files += [
                one._replace(outcomes=spread(one.outcomes, places, len(hosts))) for one in found
            ]
        return [Result(name, tuple(Outcome(in_order(findings)) for findings in own)), *files]


def _layer_name(number: int, layer: images.Layer) -> str:
    step = " ".join(re.sub(r"/bin/sh -c (#\(nop\) *)?| # buildkit$", "", layer.step).split())
    return f"layer {number} ({shortened(step, _LONGEST_STEP)})" if step else f"layer {number}"
