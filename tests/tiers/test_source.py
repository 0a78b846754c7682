import pytest

from archflags.errors import ArchflagsError
from archflags.tiers.source import copy_project
from support import need, run, write


def git(folder, *arguments):
    settings = ["user.name=test", "user.email=test@example.org", "protocol.file.allow=always"]
    options = [word for setting in settings for word in ("-c", setting)]
    return run(need("git"), "-C", folder, *options, *arguments).stdout.strip()


def checkout(folder, files):
    for command in ("init", "add .", "commit -m first", "tag v1.2"):
        git(write(folder, files), *command.split())
    return folder


def listing(folder):
    names = (str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
    return sorted(name for name in names if ".git/" not in name)


def test_what_earlier_builds_left_stays_behind(tmp_path):
    inputs = ["CMakeLists.txt", "build/generate.py", "demo.egg-info/SOURCES.txt", "kernel.c"]
    stale = [
        *("build/lib.linux-x86_64-cpython-311/a.py", "build/temp.linux-x86_64-cpython-311/a.d"),
        *("CMakeCache.txt", "CMakeFiles/a.make", "out/CMakeCache.txt", "out/build.ninja"),
        *(
            "target/CACHEDIR.TAG",
            "env/pyvenv.cfg",
            "pkg/a.abi3.so",
            "wheels/demo-1-py3-none-any.whl",
        ),
    ]
    project = write(tmp_path / "p", dict.fromkeys(inputs + stale, "int x;"))
    write(tmp_path, {"secret.c": "int y;"})
    script = """gcc -c kernel.c; ar r libown.a kernel.o; gcc -shared kernel.o -o libown.so.1
    gcc -c ../secret.c; ar r libvendor.a secret.o; gcc -shared secret.o -o libvendor.so"""
    run("sh", "-ec", script, cwd=project)
    _, copy, _, left_out = copy_project(project, None, tmp_path / "work")
    assert left_out == ["CMakeCache.txt", "kernel.o", "libown.a", "libown.so.1", "pkg/a.abi3.so"]
    assert listing(copy) == sorted([*inputs, "libvendor.a", "libvendor.so", "secret.o"])
    assert not (copy / "wheels").exists()


def test_no_link_leads_a_build_back_to_the_users_files(tmp_path):
    write(tmp_path, {"p/src/a.c": "", "vendor/b.c": ""})
    links = {
        "inside": tmp_path / "p/src",
        "outside": "../vendor",
        "self": ".",
        "broken": "/no/such",
    }
    for name, target in links.items():
        (tmp_path / "p" / name).symlink_to(target)
    (tmp_path / "vendor/loop").symlink_to(".")
    copy = copy_project(tmp_path / "p", None, tmp_path / "p/work").copy
    assert (copy / "inside/a.c").resolve() == copy / "src/a.c"
    assert (copy / "outside/b.c").resolve(strict=True) == copy / "outside/b.c"
    assert (copy / "self").resolve() == copy
    assert (copy / "broken").is_symlink()


@pytest.mark.parametrize("worktree", [False, True])
def test_git_describes_the_copy_as_it_does_the_checkout(tmp_path, worktree):
    library = checkout(tmp_path / "library", {"library.c": ""})
    top = checkout(
        tmp_path / "top", {"python/setup.py": "", "build/lib/a.js": "", ".gitignore": "data"}
    )
    (top / "link").symlink_to("./python/setup.py")
    git(top, "add", "link")
    git(top, "submodule", "add", library, "vendor")
    git(top, "commit", "-m", "second")
    if worktree:
        git(top, "worktree", "add", tmp_path / "tree")
        git(top := tmp_path / "tree", "submodule", "update", "--init")
    write(top, {"data/large": "", "new.c": "", "python/data/needed": ""})
    source = copy_project(top / "python", None, tmp_path / "work").copied_to(tmp_path / "tier")
    assert str(source.project) == "python"
    assert set(listing(top)) - set(listing(source.copy)) <= {"data/large", ".git", "vendor/.git"}
    assert not (source.copy / "data").exists()
    describe = ["describe", "--tags", "--dirty"]
    assert git(source.copy, *describe) == git(top, *describe)
    assert git(source.copy / "vendor", "rev-parse", "--show-toplevel") == f"{source.copy}/vendor"


def test_a_checkout_that_tracks_nothing_of_the_project_is_not_copied(tmp_path):
    home = checkout(tmp_path / "home", {".profile": ""})
    project = write(home / "p", {"setup.py": ""})
    assert listing(copy_project(project, None, tmp_path / "work").copy) == ["setup.py"]


def test_a_root_brings_the_files_above_the_project(tmp_path):
    top = write(tmp_path / "top", {"python/setup.py": "", "src/a.c": ""})
    copy = copy_project(top / "python", top, tmp_path / "work").copy
    assert listing(copy) == ["python/setup.py", "src/a.c"]
    with pytest.raises(ArchflagsError, match="does not hold the project"):
        copy_project(top / "python", top / "src", tmp_path / "other")


def test_a_fleet_above_the_project_comes_along_and_its_neighbours_do_not(tmp_path):
    top = write(tmp_path / "top", {"p/setup.py": "", "ops/fleet.yaml": "", "ops/other": ""})
    copy = copy_project(top / "p", None, tmp_path / "work", [top / "ops/fleet.yaml"]).copy
    assert listing(copy) == ["ops/fleet.yaml", "p/setup.py"]
