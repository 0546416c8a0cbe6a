from pathlib import Path

from tests.docs.operations_page import page


def test_the_page_is_what_the_registry_gives():
    stored = (Path(__file__).parents[2] / "docs/reference/operations.md").read_text("utf-8")
    assert stored == page(), "the page's first comment has the command that renews it"
