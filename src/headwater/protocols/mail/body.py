"""A mail's HTML as an article: without its layout tables, hidden text and tracking pixels."""

import re
from email.message import EmailMessage
from urllib.parse import unquote

import lxml.html
from lxml import etree
from lxml.html import HtmlElement

from headwater.markup import sanitize, web_url
from headwater.markup.pictures import PICTURE
from headwater.markup.remote import without_posters
from headwater.markup.tags import attributes, is_hidden
from headwater.protocols.mail.pictures import inline_address

# The most that the text and the pictures take together. A stored body is cut at a million characters.
MAX_LENGTH = 950_000

_INVISIBLE = re.compile(r"display:\s*none|visibility:\s*hidden|opacity:\s*0(?![.\d])", re.I)
_WEB_COPY = re.compile(
    r"\b(?:view|read|open|see)\b.{0,25}\b(?:browser|online|web)\b|\b(?:web|online) version", re.I
)
_TRACKER = re.compile(
    r"(?:^|[/._-])(?:open(?:ed|s)?|o|pixel|beacon|track(?:er|ing)?|spacer|1x1)(?:[/.?]|$)", re.I
)
_PHOTO = re.compile(r"[^?]*\.(?:jpe?g|png|webp|avif)", re.I)


def readable(markup: str, parts: list[EmailMessage]) -> tuple[str, str | None]:
    """Sanitised HTML that holds the pictures among `parts`, and the link to the mail's copy on the web."""
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, huge_tree=True)
    page = lxml.html.document_fromstring(b"<html><body>" + markup.encode(), parser)
    for one in page.xpath("//body//*[@style or @hidden] | //head | //style | //title"):
        if (
            one.tag in ("head", "style", "title")
            or "hidden" in one.attrib
            or _INVISIBLE.search(one.get("style", ""))
        ):
            one.drop_tree()
    _flatten_layout(page)
    web_copy = next((a.get("href") for a in page.iter("a") if _WEB_COPY.search(a.text_content()[:80])), None)
    wanted = {one.get("src", "").strip() for one in page.iter("img") if _is_content(one)}
    _attach(page, parts)

    def checked(picture: re.Match[str]) -> str:
        address = attributes(picture[0]).get("src", "")
        return picture[0] if address in wanted or address.startswith("data:") else ""

    # The check comes after the sanitiser, whose repairs can bring out more pictures.
    body = sanitize(lxml.html.tostring(page, encoding="unicode"))
    return without_posters(PICTURE.sub(checked, body)).strip(), web_copy


def _flatten_layout(page: HtmlElement) -> None:
    """Mail is laid out with tables within tables. Only one that holds rows of data stays a table."""
    for table in list(page.iter("table")):
        rows = table.xpath("tr | thead/tr | tbody/tr | tfoot/tr")
        is_grid = sum(len(row) > 1 for row in rows) > 1 and table.find(".//img") is None
        if not is_grid or table.get("role") == "presentation" or table.find(".//table") is not None:
            for one in (table, *table.xpath("thead | tbody | tfoot"), *rows):
                one.tag = "layout"
            for cell in (cell for row in rows for cell in row.xpath("td | th")):
                cell.tag = "div"
    etree.strip_tags(page, "layout", "font", "center")
    for spacer in page.xpath("(//p | //div)[not(*)]"):
        if not (spacer.text or "").strip():
            spacer.drop_tree()


def _is_content(picture: HtmlElement) -> bool:
    """Whether a remote picture is there to be seen. One that shows no sign of it may be a tracker."""
    address = web_url(picture.get("src"))
    if (
        not address
        or is_hidden(dict(picture.attrib))
        or _TRACKER.search(address.split("/", 3)[-1].partition("?")[0])
    ):
        return False
    is_sized = "width" in picture.attrib or "width" in picture.get("style", "")
    is_placed = next(picture.iterancestors("a", "figure"), None) is not None
    return bool(is_sized or is_placed or picture.get("alt", "").strip() or _PHOTO.fullmatch(address))


def _attach(page: HtmlElement, parts: list[EmailMessage]) -> None:
    """Writes each attached picture where the text refers to it, and the others at the end."""
    by_id = {"cid:" + str(part["Content-ID"] or "").strip(" <>").lower(): part for part in parts}
    places = [
        (one, by_id[name])
        for one in page.iter("img")
        if (name := unquote(one.get("src", "")).lower()) in by_id
    ]
    placed = {id(part) for _, part in places}
    for part in parts:
        if part.get_content_maintype() == "image" and id(part) not in placed:
            picture = etree.SubElement(etree.SubElement(page, "p"), "img")
            places.append((picture, part))
    room = MAX_LENGTH - len(lxml.html.tostring(page, encoding="unicode")) if places else 0
    # The small ones go first, and leave what they do not need to the large ones.
    places.sort(key=lambda place: len(str(place[1].get_payload())))
    for done, (picture, part) in enumerate(places):
        if address := inline_address(part, room // (len(places) - done) - 100):
            picture.set("src", address)
            room -= len(address)
        else:
            picture.tag, picture.text = "em", "[A picture that cannot be shown here]"
