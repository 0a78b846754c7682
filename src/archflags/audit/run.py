"""A whole audit, from paths to verdicts."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from archflags.audit.binary import APPIMAGE, PYINSTALLER
from archflags.audit.bundle import Bundle, Form, Item, Unread
from archflags.audit.bundle_audit import BundleAudit, kind_of
from archflags.audit.contents import images
from archflags.audit.contents.formats import Format
from archflags.audit.contents.images import Image
from archflags.audit.contents.limits import Budget, LimitError
from archflags.audit.contents.store import Store
from archflags.audit.contents.tree import DiskTree, File, Link, ListedTree, Listing, Tree, absolute
from archflags.audit.entry_point import find_entry_point
from archflags.audit.folders import WHAT_TO_GIVE, gather, locations_within
from archflags.audit.ignore import Ignored, Spelling
from archflags.audit.model import OK, Audit, Finding, Outcome, Result, Start, in_order
from archflags.audit.own_loader import brings_loader
from archflags.audit.platforms import pick_builds
from archflags.audit.progress import Progress
from archflags.binary.file import MalformedError
from archflags.binary.search import SITE, wheel_location
from archflags.errors import ArchflagsError
from archflags.fleet.model import Fleet, Host
from archflags.text import grouped, shortened

_NOT_ITS_BUILD = Outcome((), applies=False)
_NO_CODE = Finding(OK, "holds no native code")
_LONGEST_STEP = 60
#: `docker export` and debootstrap give such archives. A package of the C library is no system.
_MAY_BE_ROOT = (Format.TAR, Format.COMPRESSED, Format.CPIO)


def _form(item: Item, listing: Listing) -> Form:
    name = item.name.lower()
    if name.endswith(".whl"):
        return Form.WHEEL
    if item.file.format in (Format.DEB, Format.RPM):
        return Form.PACKAGE
    is_conda = name.endswith(".conda") or any(one == "info/index.json" for one, _ in listing)
    return Form.CONDA if is_conda else Form.ARCHIVE


def _installed(listing: Listing, form: Form) -> tuple[ListedTree, dict[str, str]]:
    """An archive's files where they will lie, and the member that each location came from."""
    prefix = SITE.partition("/lib")[0] if form is Form.CONDA else ""

    def place(name: str) -> str:
        return wheel_location(name) if form is Form.WHEEL else prefix + absolute(name)

    def placed(node: File | Link | None) -> File | Link | None:
        return Link(place(node.target), True) if isinstance(node, Link) and node.is_hard else node

    tree, members = ListedTree(), [(place(name), placed(node)) for name, node in listing]
    tree.add(members)
    names = (name.removeprefix("./") for name, _ in listing)
    return tree, {location: name for (location, _), name in zip(members, names, strict=True)}


def _merged(own: Iterable[Outcome], inner: list[Result]) -> tuple[Outcome, ...]:
    """An archive's outcomes, with those of what is packed in it."""
    merged = []
    for place, outcome in enumerate(own):
        parts = [outcome, *(result.outcomes[place] for result in inner)]
        findings = list(outcome.findings)
        for result in inner:
            findings += [
                one._replace(file=f"{result.file}!{one.file}" if one.file else result.file)
                for one in result.outcomes[place].findings
                if not one.inherited and one is not _NO_CODE
            ]
        needs = sorted({name for part in parts for name in part.needs})
        tiers = sorted({name for part in parts for name in part.tiers})
        merged.append(Outcome(in_order(findings), tuple(needs), tuple(tiers)))
    return tuple(merged)


class _Auditor:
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
            is_empty = all(result.outcomes[0].findings == (_NO_CODE,) for result in found)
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
            form = _form(item, listing)
            tree, names = _installed(listing, form)
            for layout in (tree, tree.sole_folder()) if form is Form.ARCHIVE else ():
                if layout and images.is_layout(layout, self._store):
                    return self.image(layout, item.name, spelling, hosts, budget)
            if form is Form.ARCHIVE and item.file.format in _MAY_BE_ROOT and brings_loader(tree):
                return self.system(tree, item.name, spelling, hosts, budget=budget)
            items = [Item(names.get(at, at), at, file) for at, file in tree.walk()]
            inner = Bundle(form, tree, self._store, items, spelling.member, outer=bundle.system)
            packed = self._within(inner, hosts, budget)
            if not inner.binaries and not packed:
                return [Result(item.name, (Outcome((_NO_CODE,)),) * len(hosts))]
            own = (kind.of_archive() for kind in self._audit(inner, hosts, item.name).verdicts)
            return [Result(item.name, _merged(own, packed))]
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
        return _joined(results, self._within(bundle, hosts, None, named))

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
        """Each file of a root or an image, named `NAME:/path`."""
        files = {at: file for top in tops for at, file in tree.walk(top)}
        items = [Item(at, at, file) for at, file in files.items()]
        settings = image.settings if image else images.Settings()
        environment = {**settings.environment, "PWD": settings.folder}
        self._progress.say(f"reading what the files of {name} load")
        bundle = Bundle(Form.SYSTEM, tree, self._store, items, spelling.member, environment)
        self.skipped += len(items) - len(bundle.binaries) - len(bundle.archives)
        found = self._audit(bundle, hosts)
        results = _joined(
            list(map(found.result, bundle.binaries)), self._within(bundle, hosts, budget)
        )
        steps = [layer.step for layer in image.layers or ()] if image else []
        results = [
            result._replace(
                file=f"{name}:{result.file}",
                layer=_layer_name(files[result.file].layer, steps)
                if result.file in files
                else None,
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
        """The first result of each image stands for the image itself."""
        tagged = grouped(images.find_images(layout, self._store), lambda image: image.tag)
        if not tagged:
            raise MalformedError("its manifest lists no image")
        results = []
        for tag, builds in tagged.items():
            own_name = f"{name}[{tag}]" if len(tagged) > 1 else name
            picks, plain = pick_builds(builds, hosts)
            is_ignored = self.ignored.covers(spelling)
            own = [
                [pick.finding._replace(ignored=is_ignored)] if pick.finding else []
                for pick in picks
            ]
            found = []
            for build in builds:
                places = [at for at, pick in enumerate(picks) if build in (pick.image, plain)]
                if not places:
                    continue
                shown = f"{own_name}[{build.platform}]" if len(builds) > 1 else own_name
                tree = images.unpack(build, layout, self._store, budget, self._progress.say)
                chosen, first = [hosts[at] for at in places], len(self.starts)
                for result in self.system(
                    tree, shown, spelling, chosen, image=build, budget=budget
                ):
                    if result.file != shown:
                        found.append(
                            result._replace(outcomes=_spread(result.outcomes, places, len(hosts)))
                        )
                    for at in places if result.file == shown else ():
                        own[at] += result.outcomes[0].findings
                for number, start in enumerate(self.starts[first:], first):
                    outcomes = [
                        one._replace(findings=in_order((*own[at], *one.findings)))
                        for at, one in zip(places, start.outcomes, strict=True)
                    ]
                    self.starts[number] = start._replace(
                        outcomes=_spread(outcomes, places, len(hosts))
                    )
            results += [Result(own_name, tuple(Outcome(in_order(one)) for one in own)), *found]
        return results


def _layer_name(number: int, steps: list[str]) -> str | None:
    if not number:
        return None
    step = re.sub(r"/bin/sh -c (#\(nop\) *)?| # buildkit$", "", steps[number - 1])
    return f"layer {number}" + (
        f" ({shortened(' '.join(step.split()), _LONGEST_STEP)})" if step else ""
    )


def _spread(outcomes: Sequence[Outcome], places: list[int], count: int) -> tuple[Outcome, ...]:
    """The outcomes of some hosts, among those of all."""
    placed = dict(zip(places, outcomes, strict=True))
    return tuple(placed.get(at, _NOT_ITS_BUILD) for at in range(count))


def _joined(files: list[Result], archives: list[Result]) -> list[Result]:
    """A program with files packed in it is one result."""
    results = {result.file: result for result in files}
    for result in archives:
        if own := results.get(result.file):
            pairs = zip(own.outcomes, result.outcomes, strict=True)
            outcomes = (b._replace(findings=in_order(a.findings + b.findings)) for a, b in pairs)
            result = own._replace(outcomes=tuple(outcomes))
        results[result.file] = result
    return list(results.values())


def audit(
    fleet: Fleet,
    paths: Sequence[Path],
    progress: Callable[[str], None],
    *,
    root: Path | None = None,
    cache: bool = False,
) -> Audit:
    """With `root`, the paths lie in that unpacked system. `cache` keeps results between audits."""
    kinds = tuple(map(tuple, grouped(fleet.hosts, kind_of).values()))
    hosts = [kind[0] for kind in kinds]
    with Store(cache=cache) as store:
        auditor = _Auditor(fleet, store, Progress(progress))
        inputs = gather(() if root else paths, store)
        results = auditor.loose(inputs.items, inputs.named, hosts) if inputs.items else []
        for folder in inputs.layouts:
            tree, spelling = DiskTree(os.path.abspath(folder)), Spelling.on_disk(fleet, folder)
            budget = Budget(sum(file.size for _, file in tree.walk()))
            try:
                results += auditor.image(tree, folder, spelling, hosts, budget)
            except ArchflagsError as error:
                raise error.at(folder) from None
        for folder in [str(root)] if root else inputs.roots:
            tops = locations_within(folder, paths if root else ())
            tree, spelling = DiskTree(os.path.abspath(folder)), Spelling.on_disk(fleet, folder)
            results += auditor.system(tree, folder, spelling, hosts, tops=tops)
    if not results:
        named = ", ".join(map(str, paths)) or str(root)
        raise ArchflagsError(f"found nothing to audit in {named}", WHAT_TO_GIVE)
    # A file that was named and is damaged leaves nothing to report, unless it has company.
    for damage in auditor.errors:
        if len(results) == 1 and damage.file == results[0].file and damage.file in inputs.named:
            raise damage
    errors, idle = tuple(map(str, auditor.errors)), tuple(auditor.ignored.idle)
    return Audit(
        kinds,
        tuple(results),
        auditor.skipped,
        errors,
        tuple(auditor.starts),
        idle,
        auditor.uses_hosts,
    )
