"""The manual's examples run, and its links lead somewhere."""

import re
from functools import partial

import pytest

from support.backends import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
# These need a card, a process group and the real model: see test_replay.py, rank_checks.py and test_real_model.py.
RUN_ELSEWHERE = [ROOT / f"docs/guide/{name}.md" for name in ("deployment", "distributed", "transformers")]
each_page = partial(pytest.mark.parametrize, "page", ids=lambda page: str(page.relative_to(ROOT)))


def examples(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@each_page([page for page in PAGES if examples(page) and page not in RUN_ELSEWHERE])
def test_the_examples_run(page, tmp_path, monkeypatch):
    for folder in ("examples", "tests"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    exec(examples(page), {})


@each_page(PAGES)
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = [(path, at) for path, at in links(page) if not path.exists() or (at and at not in anchors(path))]
    assert broken == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/index.md"
    assert set(PAGES[2:]) - {index} - {path for path, _ in links(index)} == set()
