"""The manual's examples run, and its links lead somewhere."""

import re

import pytest
import yaml

from archflags.plan.resolve import load_plan
from support import EXAMPLES, ROOT, archflags, fleet_file, need, run, write
from support.manual import PROJECT, blocks, pages_of, run_examples

PAGES = pages_of(ROOT)


def pages_with(*languages):
    pages = [page for page in PAGES if any(blocks(page, language) for language in languages)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pages_with("sh", "python")
def test_the_commands_run(page, tmp_path):
    run_examples(page, EXAMPLES, tmp_path)


@pages_with("yaml")
def test_the_fleets_resolve(page, tmp_path):
    write(tmp_path, PROJECT)
    for block in blocks(page, "yaml"):
        is_playbook = block.lstrip().startswith(("- ", "#"))
        if not is_playbook:
            text = block if "hosts:" in block else f"hosts: [core2]\n{block}"
            assert load_plan(fleet_file(tmp_path, text)).fleet.hosts


def test_the_ci_job_and_the_pre_commit_hook(tmp_path):
    need("qemu-x86_64", "qemu-user")
    workflow, settings = map(yaml.safe_load, blocks(ROOT / "docs/ci.md", "yaml"))
    for step in workflow["jobs"]["fleet"]["steps"][-4:]:
        run("sh", "-ec", step["run"], cwd=write(tmp_path, PROJECT))

    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    [used] = settings["repos"][0]["hooks"]
    assert used["id"] == hook["id"]
    archflags("emit", *used["args"], cwd=tmp_path)
    run(*hook["entry"].split(), *used["args"], cwd=tmp_path)
    fleet_file(tmp_path, "hosts: [haswell]")
    assert run(*hook["entry"].split(), *used["args"], cwd=tmp_path, check=False).returncode == 1


def test_the_readme_shows_the_real_report():
    [shown] = blocks(PAGES[0], "text")
    assert archflags("resolve", EXAMPLES / "cmake/fleet.yaml").stdout.startswith(shown)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(
        r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")
    ):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in headings]
