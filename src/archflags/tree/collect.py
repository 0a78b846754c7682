"""Taking a tier's results out of its build: what it installed, or the paths that were named."""

from __future__ import annotations

import os
import posixpath
import shutil
from collections.abc import Sequence
from pathlib import Path

from archflags.errors import ArchflagsError, did_you_mean
from archflags.text import grouped
from archflags.tiers.binaries import Binary, find_links, read_binaries
from archflags.tiers.builder import Files, Site
from archflags.tiers.edits import set_run_path
from archflags.tiers.folders import entries_below


def taken_paths(given: Sequence[Path], project: Path) -> dict[str, Path]:
    """Each path from the project's folder, by the name under which it lands."""
    paths = (Path(os.path.relpath(project / path, project)) for path in given)
    named = grouped(
        dict.fromkeys(paths), lambda path: os.path.basename(os.path.abspath(project / path))
    )
    for name, (first, *others) in named.items():
        if others:
            raise ArchflagsError(
                f"--take {first} and --take {others[0]} would both land at {name}",
                "Take a folder above them, or have the command install them under $DESTDIR.",
            )
    return {name: paths[0] for name, paths in named.items()}


def check_reach(taken: dict[str, Path], project: Path, root: Path) -> None:
    for path in taken.values():
        if not Path(os.path.abspath(project / path)).is_relative_to(root):
            raise ArchflagsError(
                f"--take {path} lies outside the folder that is copied for each build",
                "Build within the project, or give --root a folder above both.",
            )


def copy_file(source: Path, copy: Path) -> None:
    """With its owner, which decides what a setuid bit grants, and its capabilities."""
    shutil.copyfile(source, copy, follow_symlinks=False)
    copy_attributes(source, copy)


def copy_attributes(source: Path, copy: Path) -> None:
    status, own = source.lstat(), copy.lstat()
    if (status.st_uid, status.st_gid) != (own.st_uid, own.st_gid):
        try:
            os.lchown(copy, status.st_uid, status.st_gid)
        except PermissionError:
            if status.st_mode & 0o6000 and not source.is_dir():
                raise
    shutil.copystat(source, copy, follow_symlinks=False)


def _take(site: Site, taken: dict[str, Path]) -> None:
    """Copy, since the baseline's programs may yet be needed where they are."""
    places = {}
    for name, path in taken.items():
        source = Path(os.path.abspath(site.project / path))
        if not source.exists():
            known = (str(one.relative_to(site.project)) for one in entries_below(site.project))
            raise ArchflagsError(
                f"the {site.target.name} build made no {path}",
                f"{did_you_mean(str(path), known)}--take is relative to the working folder.",
            )
        places[source] = site.output / name
    real = {path.parent.resolve() / path.name: place for path, place in places.items()}
    for source, place in places.items():
        _copy_tree(source, place, site.scratch, real, is_named=True)


def _copy_tree(
    source: Path, copy: Path, scratch: Path, places: dict[Path, Path], *, is_named: bool = False
) -> None:
    """A link stays one if its target is taken too, or lies outside the build."""
    if source.is_symlink():
        target = Path(os.path.abspath(source.parent.resolve() / os.readlink(source)))
        if above := next((one for one in (target, *target.parents) if one in places), None):
            copy.symlink_to(os.path.relpath(places[above] / target.relative_to(above), copy.parent))
        elif source.exists() and (is_named or target.is_relative_to(scratch)):
            if not source.parent.resolve().is_relative_to(source.resolve()):
                _copy_tree(target, copy, scratch, places, is_named=is_named)
        else:
            copy_file(source, copy)
    elif source.is_dir():
        copy.mkdir()
        for entry in source.iterdir():
            _copy_tree(entry, copy / entry.name, scratch, places)
        copy_attributes(source, copy)
    elif source.is_file():
        copy_file(source, copy)


def _from_origin(binary: Binary, folder: str) -> str:
    """A folder of the tree, as this file's run path spells it."""
    way = posixpath.relpath(f"/{folder}", f"/{binary.name}/..")
    return "$ORIGIN" if way == "." else f"$ORIGIN/{way}"


def _leave_scratch(binary: Binary, links: dict[str, list[str]], site: Site) -> None:
    """CMake and others point a file that is not installed at the folders of its libraries."""
    scratch, staging = site.scratch, staging_folder(site)
    for needed in links:
        if Path(needed).is_relative_to(scratch):
            raise ArchflagsError(
                f"{binary.name} names {Path(needed).name} by its path in the build's folder",
                "That folder goes. Link it with -L and -l, or give the library a SONAME.",
            )
    gone = [folder for folder in binary.run_path if Path(folder).is_relative_to(scratch)]
    if not gone:
        return
    installed = [folder for folder in gone if Path(folder).is_relative_to(staging)]
    added = [_from_origin(binary, os.path.relpath(folder, staging)) for folder in installed]
    for needed, found in links.items():
        if there := [Path(folder, needed) for folder in gone if Path(folder, needed).exists()]:
            if not found:
                raise ArchflagsError(
                    f"{binary.name} needs {needed}, which the build made and did not hand over",
                    f"Add --take for .../{Path(*there[0].relative_to(scratch).parts[1:])}.",
                )
            added.append(_from_origin(binary, posixpath.dirname(found[0])))
    kept = (folder for folder in binary.run_path if folder not in gone)
    set_run_path(binary, list(dict.fromkeys([*added, *kept])))


def staging_folder(site: Site) -> Path:
    """$DESTDIR. It lies in the scratch folder, so that files which record it compare as equal."""
    return site.scratch / "destdir"


def collect(site: Site, taken: dict[str, Path]) -> Files:
    if taken:
        site.output.mkdir()
        _take(site, taken)
    else:
        staging_folder(site).rename(site.output)
    files = {str(path.relative_to(site.output)): path for path in entries_below(site.output)}
    if not taken and all(path.is_dir() for path in files.values()):
        raise ArchflagsError(
            "the command installed nothing under $DESTDIR",
            "End it with its install step, such as `make install`, or name results with --take.",
        )
    for name, path in files.items():
        if path.is_symlink() and (target := path.readlink()).is_relative_to(staging_folder(site)):
            path.unlink()
            path.symlink_to(os.path.relpath(target, (staging_folder(site) / name).parent))
    binaries = read_binaries(files)
    for name, links in find_links(binaries).items():
        _leave_scratch(binaries[name], links, site)
    return files
