"""What a copy needs of a git checkout, so that version plugins see the same state."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from archflags.toolchain.programs import run

_NOT_COPIED = {"objects", "modules", "worktrees", "lfs", "logs", "hooks", "commondir", "gitdir"}


def without_git_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """The environment, less what would point git in a copy back at the user's checkout."""
    pointers = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"}
    return {name: value for name, value in environ.items() if name not in pointers}


def _git(folder: Path, *arguments: str) -> str:
    """What git prints; nothing where there is no git, or no checkout."""
    if not shutil.which("git"):
        return ""
    command = ["git", "-C", str(folder), *arguments]
    done = run(command, env=without_git_variables(os.environ), errors="surrogateescape")
    return "" if done.returncode else done.stdout.removesuffix("\n")


def checkout_of(project: Path) -> Path | None:
    """The top of the checkout that tracks files of this folder."""
    top = _git(project, "rev-parse", "--show-toplevel")
    return Path(top) if top and _git(project, "ls-files") else None


def listed_files(top: Path, *options: str) -> set[Path]:
    """The files that `git ls-files` names, and the folders above them."""
    paths: set[Path] = set()
    for name in filter(None, _git(top, "ls-files", "-z", *options).split("\0")):
        path = top / name
        while path != top and path not in paths:
            paths.add(path)
            path = path.parent
    return paths


def copy_repository(checkout: Path, copy: Path) -> None:
    """Give the copy of a checkout, worktree or submodule a .git that borrows its objects."""
    answers = [_git(checkout, "rev-parse", option) for option in ("--git-common-dir", "--git-dir")]
    if not all(answers):
        return
    folders = [checkout / answer for answer in dict.fromkeys(answers)]
    own = copy / ".git"
    (own / "objects/info").mkdir(parents=True)
    (own / "objects/info/alternates").write_bytes(os.fsencode(folders[0] / "objects") + b"\n")
    for entry in (entry for folder in folders for entry in folder.iterdir()):
        if entry.name not in _NOT_COPIED and entry.is_dir():
            shutil.copytree(entry, own / entry.name, dirs_exist_ok=True)
        elif entry.name not in _NOT_COPIED and entry.is_file():
            shutil.copy2(entry, own)
    for setting in ("core.worktree", "core.bare"):
        _git(copy.parent, "config", "--file", str(own / "config"), "--unset", setting)
