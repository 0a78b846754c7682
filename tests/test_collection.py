import sys

from support import ROOT, run


def test_pytest_collects_every_test_file():
    """pytest silently passes over folders with certain names, such as `build` and `dist`."""
    listing = run(sys.executable, "-m", "pytest", "--collect-only", "-q", cwd=ROOT).stdout
    collected = {line.partition("::")[0] for line in listing.splitlines() if "::" in line}
    files = {path.relative_to(ROOT).as_posix() for path in ROOT.glob("tests/**/*.py")}
    with_tests = {name for name in files if "\ndef test_" in (ROOT / name).read_text("utf-8")}
    assert with_tests == collected
