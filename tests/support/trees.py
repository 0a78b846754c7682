"""Trees for tests, made by `archflags build` from tiny projects."""

from support import archflags, fleet_file, write
from support.wheels import FLEET


def build(folder, files, script, *options, fleet=FLEET, **run_options):
    """Run a shell script as the build of folder/project, with the tree in folder/out."""
    project = write(folder / "project", {"build.sh": script, **files})
    command = ["build", fleet_file(folder, fleet), "-o", folder / "out", *options]
    return archflags(*command, "--", "sh", "-e", "build.sh", cwd=project, **run_options)


def tree_of(folder, files, script, *options, **more):
    build(folder, files, script, *options, **more)
    return folder / "out"


def refusal(folder, files, script, *options, status=2, **more):
    """What a run that must fail prints. It may leave no tree."""
    done = build(folder, files, script, *options, check=False, **more)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    assert not (folder / "out").exists()
    return done.stderr


def contents(folder):
    """Everything below a folder, to compare."""
    return {
        str(path.relative_to(folder)): (
            path.lstat().st_mode,
            path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes(),
        )
        for path in folder.rglob("*")
    }
