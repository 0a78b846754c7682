"""A clean copy of the user's project, within limits, in a scratch folder."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from archflags.errors import ArchflagsError
from archflags.plan.model import Plan
from archflags.reporting import progress
from archflags.text import shortened_list
from archflags.tiers.git import checkout_of, copy_repository, listed_files
from archflags.tiers.leftovers import is_linked_file, is_stale_file, is_stale_folder, source_stems

# A day into 1980, so that a zip file can hold it in any time zone.
_LONG_AGO = 315619200
MOST_GIB = 16
MOST_FILES = 1_000_000


class Source(NamedTuple):
    #: The folder that was copied: the project's, or one above it.
    original: Path
    copy: Path
    #: The project's folder, relative to both.
    project: Path
    #: The compiled files that stayed behind.
    stale: list[str]

    def within(self, folder: Path) -> Source:
        """The copy keeps its name, from which some version plugins read the version."""
        return self._replace(copy=folder / self.copy.name)

    def copied_to(self, folder: Path) -> Source:
        shutil.copytree(self.copy, self.within(folder).copy, symlinks=True)
        return self.within(folder)

    def report_stale(self) -> None:
        if self.stale:
            stale = shortened_list(self.stale)
            progress(f"left out of the copies, as made by earlier builds: {stale}")


def fleet_files(plan: Plan, project: Path) -> list[Path]:
    """A project that uses archflags itself may name the fleet by a path that leads above it."""
    scripts = (project / name for name in ("pyproject.toml", "setup.py", "CMakeLists.txt"))
    if not any(path.is_file() and b"archflags" in path.read_bytes() for path in scripts):
        return []
    return [path.parent.resolve() / path.name for path in (plan.fleet.path, *plan.fleet.captures)]


class _Tree:
    """The user's files that a build may need, by the path at which the project sees them."""

    def __init__(
        self, project: Path, whole: Path, also: Sequence[Path], without: Container[Path | None]
    ) -> None:
        self._checkout = checkout = checkout_of(project)
        self._whole, self._without = whole, without
        self.root = Path(os.path.commonpath([whole, checkout or whole, *also]))
        self.tracked = listed_files(checkout, "--recurse-submodules") if checkout else set()
        self._beside = {above for path in (whole, *also) for above in (path, *path.parents)}
        if checkout:
            # Of the checkout around a project, what git ignores is of no use to it.
            self._beside |= listed_files(checkout, "--others", "--exclude-standard")

    def _is_in_reach(self, path: Path) -> bool:
        return path in self.tracked or path in self._beside or path.is_relative_to(self._whole)

    def _is_wanted(self, path: Path) -> bool:
        if path in self.tracked or self._whole.is_relative_to(path):
            return True
        if path.name == ".git" and (path.parent in self.tracked or path.parent == self._checkout):
            return True
        if path in self._without or not self._is_in_reach(path):
            return False
        return not (path.is_dir() and is_stale_folder(path))

    def link_target(self, path: Path) -> str | None:
        """What a link's copy points to. None: copy the content, so that no build writes there."""
        if not path.is_symlink():
            return None
        target = Path(os.path.realpath(path))
        if target.is_relative_to(self.root) and self._is_in_reach(target):
            # Where its text works in the copy too, it stays, or git would see a change.
            text = os.readlink(path)
            way = os.path.normpath(path.parent.relative_to(self.root) / text)
            stays = not way.startswith(("/", "..")) and path.parent == path.parent.resolve()
            return text if stays else os.path.relpath(target, path.parent)
        loops = any(above.resolve().is_relative_to(target) for above in path.parents)
        return str(target) if loops or not os.path.exists(target) else None

    def walk(self, folder: Path) -> Iterator[Path]:
        for path in filter(self._is_wanted, sorted(folder.iterdir())):
            if path.name == ".git" or self.link_target(path) or path.is_file():
                yield path
            elif path.is_dir():
                yield path
                yield from self.walk(path)


def _within_limits(tree: _Tree) -> list[Path]:
    allowance, paths = Allowance(), []
    for path in tree.walk(tree.root):
        is_content = path.is_file() and not tree.link_target(path)
        allowance.spend(str(path), path.stat().st_size if is_content else 0)
        paths.append(path)
    return paths


def _copy(tree: _Tree, path: Path, copy: Path) -> None:
    if path.name == ".git":
        copy_repository(path.parent, copy.parent)
    elif target := tree.link_target(path):
        copy.symlink_to(target)
    elif path.is_dir():
        copy.mkdir()
    else:
        shutil.copy2(path, copy)
        copy.chmod(path.stat().st_mode & 0o777 | stat.S_IWUSR)
        # It may be an earlier build's all the same. If Make has a rule for it, that must run.
        if path not in tree.tracked and is_linked_file(copy):
            os.utime(copy, (_LONG_AGO, _LONG_AGO))


def copy_project(
    project: Path,
    root: Path | None,
    workspace: Path,
    also: Sequence[Path] = (),
    without: Path | None = None,
) -> Source:
    """Copy the project or `root`, the git checkout around it, and `also` these files."""
    whole = root.resolve() if root else project
    if not project.is_relative_to(whole):
        raise ArchflagsError("it does not hold the project", "Give a folder above it.", root)
    tree = _Tree(project, whole, also, (workspace, without))
    paths = _within_limits(tree)
    stems = source_stems(paths)
    copy, stale = workspace / "source" / (tree.root.name or "root"), []
    copy.mkdir(parents=True)
    for path in paths:
        if path not in tree.tracked and path.is_file() and is_stale_file(path, stems):
            stale.append(os.path.relpath(path, project))
        else:
            _copy(tree, path, copy / path.relative_to(tree.root))
    return Source(tree.root, copy, project.relative_to(tree.root), stale)


class Allowance:
    """Counts a project's files against the limits."""

    def __init__(self) -> None:
        self._bytes, self._files = MOST_GIB << 30, MOST_FILES

    def spend(self, name: str, size: int) -> None:
        self._bytes -= size
        self._files -= 1
        if min(self._bytes, self._files) < 0:
            raise ArchflagsError(
                f"the project passes the limit of {MOST_GIB} GiB or {MOST_FILES:,} files at {name}",
                "Move its data elsewhere, or build from its sdist.",
            )
