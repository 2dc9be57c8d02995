"""OPML, the subscription list that feed readers exchange."""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from lxml import etree
from msgspec import Struct

from headwater.config.addresses import complete
from headwater.errors import Invalid, TooLarge
from headwater.protocols.decoding import decode
from headwater.protocols.rss.text import clean, unescape
from headwater.protocols.rss.xml import Element, read_xml

MAX_OPML_BYTES = 8 * 1024 * 1024
MAX_SUBSCRIPTIONS = 10_000

# An attribute runs to the quote that the next attribute or the tag's end follows, so that
# a title such as "The "best" <b>news</b>" does not cost its feed.
_ATTRIBUTE = re.compile(
    r"""(\s(?:text|title|description)=")((?:<(?:a|img)\s[^<>\n]{0,500}+>|(?!="|<(?:a|img)\s[^<>\n]{0,500}+>)[^\n]){0,2000}?)"""
    r"""("(?=\s+[\w:]+\s*=\s*["']|\s*/?>))"""
)


class Outline(Struct, frozen=True):
    address: str
    # Empty if the file gives none.
    title: str
    # Nested folders are joined with a slash.
    folder: str | None = None


def parse_opml(data: bytes) -> list[Outline]:
    """In the file's order. An address appears once for each folder that it is in."""
    if len(data) > MAX_OPML_BYTES:
        raise TooLarge(f"The OPML file is larger than {MAX_OPML_BYTES >> 20} MB, the limit.")
    try:
        root = read_xml(_ATTRIBUTE.sub(_escape, decode(data)), "OPML")
        if _name(root) != "opml":
            raise Invalid("This is a feed, not OPML. Follow its address instead.")
    except (Invalid, TooLarge) as error:
        raise type(error)(f"The file cannot be imported. {error.message}") from None
    found: dict[tuple[str, str | None], Outline] = {}
    for subscription in _walk(root, ()):
        found.setdefault((subscription.address, subscription.folder), subscription)
        if len(found) > MAX_SUBSCRIPTIONS:
            raise TooLarge(f"The OPML file lists more than {MAX_SUBSCRIPTIONS:,} feeds, the limit.")
    return list(found.values())


def write_opml(subscriptions: Sequence[Outline]) -> bytes:
    root = etree.Element("opml", version="2.0")
    etree.SubElement(etree.SubElement(root, "head"), "title").text = "Headwater subscriptions"
    folders: dict[tuple[str, ...], Element] = {(): etree.SubElement(root, "body")}
    paths = _paths(subscription.folder for subscription in subscriptions)
    for subscription in subscriptions:
        path: tuple[str, ...] = ()
        for name in paths.get(subscription.folder, ()):
            parent, path = folders[path], (*path, name)
            if path not in folders:
                folders[path] = etree.SubElement(parent, "outline", text=name, title=name)
        address = clean(subscription.address)
        title = clean(subscription.title) or address
        etree.SubElement(folders[path], "outline", type="rss", text=title, title=title, xmlUrl=address)
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True)


def _paths(folders: Iterable[str | None]) -> dict[str | None, list[str]]:
    """A name like AI/ML is one folder, unless another folder is AI or lies within it."""
    split = {folder: re.split(r"(?<=\S)/(?=\S)", clean(folder)) for folder in folders if folder}
    tops = Counter(path[0] for path in split.values())
    return {folder: path if tops[path[0]] > 1 else [clean(folder)] for folder, path in split.items()}


def _walk(parent: Element, path: tuple[str, ...]) -> Iterator[Outline]:
    for outline in parent.iterchildren(etree.Element):
        fields = {str(key).lower(): clean(str(value)) for key, value in outline.attrib.items()}
        title = unescape(fields.get("title") or fields.get("text") or "")
        address = fields.get("xmlurl")
        if not address and fields.get("type", "").lower() in ("rss", "atom"):
            address = fields.get("url")
        if address:
            categories = (name.strip(" /") for name in fields.get("category", "").split(","))
            folders = ["/".join(path)] if path else [name for name in categories if name]
            for folder in folders or [""]:
                yield Outline(complete(address), title, folder or None)
        is_folder = title and not address and _name(outline) == "outline"
        yield from _walk(outline, (*path, title) if is_folder else path)


def _name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2].lower()


def _escape(found: re.Match[str]) -> str:
    return found[1] + re.sub('["<>]', lambda stray: html.escape(stray[0]), found[2]) + found[3]
