"""The examples and the links of the README and the manual."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import doc_page
import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
WITH_EXAMPLES = [page for page in PAGES if doc_page.examples_of(page.read_text())]


def run_examples(page, folder):
    """Each page runs in its own process, since a page may configure JAX before its first use."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    environment = {k: v for k, v in os.environ.items() if k != "XLA_FLAGS"}
    return subprocess.run(
        [sys.executable, doc_page.__file__, page],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    done = run_examples(page, tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for link in doc_page.links_of(page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in doc_page.anchors_of(target.read_text()), link


def test_the_readme_lists_every_page():
    links = doc_page.links_of(PAGES[0].read_text())
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(links)


@pytest.mark.parametrize(
    ("language", "code", "passes"),
    [
        ("python", "assert 1 > 2", False),
        ("sh", "false\ntrue", False),
        ("shell", "false", True),
        ("console", "$ echo a 0.501 b c 7\na 0.5 ... 7", True),
        ("console", "$ echo 0.7\n0.5", False),
        ("console", "$ echo 1001\n1000", False),
        ("console", "$ echo a; echo b\na", False),
        ("console", "$ echo a; false\na", False),
        ("console", "$ echo error: a; false\nerror: a", True),
    ],
)
def test_a_wrong_example_is_caught(tmp_path, language, code, passes):
    page = tmp_path / "page.md"
    page.write_text(f"```{language}\n{code}\n```\n")
    assert (run_examples(page, tmp_path).returncode == 0) == passes
