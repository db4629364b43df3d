"""The manual's commands run, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import samples

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def shell(script, folder):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    return subprocess.run(["bash", "-ec", script], cwd=folder, env=env, capture_output=True, text=True)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize("page", ["docs/architecture.md", "docs/extending.md", "CONTRIBUTING.md"])
def test_the_modules_that_a_page_names_exist(page):
    paths = re.findall(r"`(\w+/[\w/]+\.py)`", (ROOT / page).read_text())
    roots = (ROOT, ROOT / "scheduler", ROOT / "console")

    assert paths
    assert [path for path in paths if not any((root / path).exists() for root in roots)] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()

    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "console")], ids=lambda page: page.name)
def test_a_pages_example_prints_what_it_shows(page, tmp_path):
    """The output is an excerpt: its lines come in order, and `…` stands for any text."""
    [example] = blocks(page, "console")
    lines = example.replace("\\\n", "").splitlines()
    commands = [f"{line[2:]} 2>&1 || true" for line in lines if line.startswith("$ ")]
    excerpt = [re.escape(line).replace("…", ".*") for line in lines if line not in ("", "…") and line[:2] != "$ "]
    shutil.copytree(ROOT / "console/examples", tmp_path / "console/examples")

    printed = shell("\n".join(commands), tmp_path).stdout

    unread = iter(printed.splitlines())
    assert all(any(re.fullmatch(pattern, line) for line in unread) for pattern in excerpt), printed


@pytest.mark.parametrize(("main", "new", "status"), [("PACK", "SPREAD", 1), ("SPREAD", "PACK", 0)])
def test_the_ci_recipe_fails_only_a_regression(tmp_path, main, new, status):
    (tmp_path / "cluster.json").write_bytes(samples.TWO_NODES)
    (tmp_path / "main.yaml").write_text(getattr(samples, main))
    (tmp_path / "new.yaml").write_text(getattr(samples, new))

    done = shell(blocks("docs/cli.md", "sh")[0], tmp_path)

    assert (done.returncode, done.stderr) == (status, "")


def test_the_python_example_prints_the_pending_pod(tmp_path):
    (tmp_path / "cluster.json").write_bytes(samples.TWO_NODES)

    printed = subprocess.check_output([sys.executable, "-c", blocks("docs/cli.md", "python")[0]], cwd=tmp_path)

    assert printed == b"['lab/large']\n"


def test_the_tutorials_commands_print_what_their_comments_say():
    [script] = blocks("docs/tutorial.md", "sh")

    done = shell(script, ROOT)

    assert re.findall(r"\d+ pods placed, \d+ pending", done.stdout) == re.findall(r"# (.*)", script) != []
