import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

from headwater.settings import Settings

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def parsed(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def relative_links(page):
    spans = [span for block in parsed(page) for span in block.children or []]
    links = [span.attrGet("href") or span.attrGet("src") for span in spans]
    return [link for link in links if link and not urlsplit(link).scheme]


def anchors(page):
    """The anchors that GitHub gives the page's headings."""
    blocks = parsed(page)
    headings = [blocks[at + 1] for at, block in enumerate(blocks) if block.type == "heading_open"]
    texts = ["".join(span.content for span in heading.children) for heading in headings]
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in texts}


def test_every_relative_link_and_anchor_resolves():
    known = {page: anchors(page) for page in PAGES}
    broken = []
    for page in PAGES:
        for link in relative_links(page):
            path, _, anchor = unquote(link).partition("#")
            target = (page.parent / path).resolve() if path else page
            if not target.exists() or (anchor and anchor not in known.get(target, ())):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_readme_links_to_every_page():
    linked = {ROOT / link.partition("#")[0] for link in relative_links(ROOT / "README.md")}
    assert set(PAGES) - linked == {ROOT / "README.md"}


def test_the_deployment_page_lists_every_setting():
    page = (ROOT / "docs" / "deployment.md").read_text()
    listed = re.findall(r"^\| `HEADWATER_(\w+)`", page, re.M)
    assert sorted(listed) == sorted(name.upper() for name in Settings.__struct_fields__)
