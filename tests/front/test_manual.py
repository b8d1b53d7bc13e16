"""The demo, and then every command of the manual that works on it. The challenge's pages have their own test."""

import re
import shlex

import pytest
from click.testing import CliRunner

from twinshot.cli import main

from support import REPOSITORY, snapshot

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
TESTED_ELSEWHERE = "exports.md", "scoring.md", "challenge.md"


def commands_of(page):
    """Blocks marked `bash` need the reader's own files or a download, and have tests of their own."""
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```", page.read_text())
    lines = (line for block in blocks for line in block.replace("\\\n", "").splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("twinshot ")]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    return folder, CliRunner().invoke(main, ["demo", str(folder / "demo")], catch_exceptions=False)


def test_the_demo_gives_two_passed_releases(demo):
    assert demo[1].exit_code == 0 and demo[1].stdout.count("Verdict: passed") == 2
    assert all(f"Report: {demo[0]}/demo/{name}/qa/report.html" in demo[1].stdout for name in ("haze", "udc"))


def test_the_demo_spares_a_users_own_content(tmp_path, cli):
    (tmp_path / "content").mkdir()
    (tmp_path / "content/01.png").write_text("mine")
    assert "give a new or empty folder" in cli("demo", tmp_path, status=1).stderr
    assert snapshot(tmp_path) == {"content/01.png": b"mine"}


@pytest.mark.parametrize(
    "page", [p for p in PAGES if commands_of(p) and p.name not in TESTED_ELSEWHERE], ids=lambda p: p.name
)
def test_a_pages_commands_run(demo, page, tmp_path, monkeypatch):
    (tmp_path / "demo").symlink_to(demo[0] / "demo")
    (tmp_path / "my_models.py").write_text("import torch\ndef restormer(): return torch.nn.Conv2d(3, 3, 1)")
    monkeypatch.chdir(tmp_path)
    for arguments in commands_of(page):
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        # The user's model above is too small to be sure of passing.
        too_weak = "my_models:restormer" in arguments and "Verdict: unvalidated" in result.stdout
        assert result.stdout and (result.exit_code == 0 or too_weak), result.output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
