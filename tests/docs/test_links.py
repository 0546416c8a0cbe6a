"""Whatever points to a page, or to a heading of one, must find it."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DOCS = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "deploy/README.md", *DOCS]
FOLDERS = ["clfarm", "farm", "workers", "suites", "kernels", "tests", "deploy", "docs", ".ci"]


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def links(page):
    targets = re.findall(r"\]\(([^)]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [target for target in targets if "://" not in target]


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.+)$", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def exists(folder, target, own_page=None):
    name, _, anchor = target.partition("#")
    path = folder / name if name else own_page
    return path.exists() and (not anchor or anchor in anchors(path))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_lead_somewhere(page):
    assert [target for target in links(page) if not exists(page.parent, target, page)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_source_paths_in_a_page_exist(page):
    written = re.findall(r"Save this as `(.+)`:", page.read_text("utf-8"))
    named = re.findall(r"`((?:farm|workers|suites|kernels|tests)/[\w/.]*)`", prose(page))
    assert [path for path in named if not (ROOT / path).exists() and path not in written] == []


def test_docs_paths_in_other_files_exist():
    files = [ROOT / "Makefile", ROOT / "pyproject.toml", ROOT / "README.md"]
    files += [path for folder in FOLDERS for path in (ROOT / folder).rglob("*") if path.is_file()]
    named = {
        (str(path.relative_to(ROOT)), target)
        for path in files
        if path.suffix != ".pyc"
        for target in re.findall(r"(?<![\w/])docs/[\w/#.-]*\w", path.read_text("utf-8", errors="replace"))
    }
    assert named
    assert sorted((file, target) for file, target in named if not exists(ROOT, target)) == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    listed = {(index.parent / target.partition("#")[0]).resolve() for target in links(index)}
    assert [page for page in DOCS if page != index and page.resolve() not in listed] == []
