from pathlib import Path

from headwater.tools.reference import reference


def test_the_reference_page_is_what_the_declarations_give():
    page = Path(__file__).parents[2] / "docs" / "tools.md"
    assert page.read_text("utf-8") == reference(), "run: python -m headwater.tools.reference > docs/tools.md"
