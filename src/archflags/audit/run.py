"""A whole audit, from paths to verdicts."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from archflags.audit.auditor import Auditor
from archflags.audit.bundle_audit import kind_of
from archflags.audit.contents.limits import Budget
from archflags.audit.contents.store import Store
from archflags.audit.contents.tree import DiskTree
from archflags.audit.folders import WHAT_TO_GIVE, gather, locations_within
from archflags.audit.ignore import Spelling
from archflags.audit.model import Audit
from archflags.audit.progress import Progress
from archflags.errors import ArchflagsError
from archflags.fleet.model import Fleet
from archflags.text import grouped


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
        auditor = Auditor(fleet, store, Progress(progress))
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
