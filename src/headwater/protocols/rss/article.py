"""The article on a web page, without what surrounds it. It is refused if the entry would be worse for it."""

import re
import secrets
from contextlib import suppress
from itertools import islice

import lxml.html
from lxml.html import HtmlElement
from msgspec.structs import replace

from headwater.config.addresses import host_of
from headwater.errors import Unavailable
from headwater.markup import plain_text, sanitize, storable, teaser
from headwater.markup.pictures import PICTURE
from headwater.markup.players import player_address
from headwater.markup.sanitizer import repair
from headwater.markup.tags import attributes, element, is_hidden, start_tag
from headwater.net.client import Reply
from headwater.protocols.decoding import decode
from headwater.timeline.entry import Entry

# A body longer than this is a post and not a teaser, so its page must hold most of its words.
_POST_LENGTH = 600
_NOTICES = {
    "a cookie notice": r"cookie|consent|einwillig|zustimm|traceurs|クッキー|куки|"
    r"privacy (?:policy|settings|choices)|datenschutz"
    r"|personali[sz]ed ad|our partners|(?:accept|reject) all|personal data|legitimate interest",
    "a check for robots": r"enable javascript|javascript is (?:disabled|required)|captcha|are (?:a )?human"
    r"|not a robot|checking your browser|unusual traffic|access denied|just a moment|ad ?blocker",
    "a request to sign in or subscribe": r"(?:subscribe|(?:sign|log) ?(?:in|up)|register)(?: now)? to "
    r"(?:continue|read|keep|view|unlock)|(?:subscribers|members)[ -]only"
    r"|for (?:paid|paying) (?:subscri|member)|already (?:a subscriber|have an account)|free articles",
    "an error page": r"page (?:was )?not found|page (?:\w+ ){0,6}(?:does not|doesn.t|no longer) exist"
    r"|(?:has been|was) (?:removed|deleted)|no longer available|domain (?:is|may be) for sale",
}
# A notice uses one of its phrases at least once in this many characters. An article that has one is longer.
_NOTICE_DENSITY = 300
_MAX_TITLE_LENGTH = 500
_MAX_WRAPPERS = 3
_WORD = re.compile(r"[\u3040-\u9fff]{2}|[^\W\d_]{4,}")
_MEDIA = re.compile(rf'<a [^<>]*class="embed".*?</a>|{element("video|audio")}|{PICTURE.pattern}', re.S)
_PLAYER_ADDRESS = re.compile(r"embed|player", re.I)


def extract(page: Reply, entry: Entry) -> str:
    content_type = page.headers.get("Content-Type", "text/html")
    article = "html" in content_type.lower() and _article(storable(decode(page.body, content_type)), page.url)
    if not article:
        raise Unavailable("No article was found on that page. Open the page instead.")
    if fault := _fault(article, entry):
        raise Unavailable(f"That page {fault}, so the entry is kept as it was. Open the page instead.")
    return _lost_media(entry.body or "", article) + article


def as_entry(page: Reply, link: Entry) -> Entry:
    """A page with no article, such as a video's, still has a title and often a description."""
    import trafilatura

    content_type = page.headers.get("Content-Type", "text/html")
    if "html" not in content_type.lower():
        return link
    about = trafilatura.extract_metadata(storable(decode(page.body, content_type)), page.url, extensive=False)
    entry = replace(link, title=teaser(about.title or link.title, _MAX_TITLE_LENGTH))
    with suppress(Unavailable):
        entry = replace(entry, body=extract(page, entry))
    return replace(
        entry,
        summary=teaser(about.description or plain_text(entry.body or "")) or None,
        author=about.author and teaser(about.author),
        stream_title=teaser(about.sitename or host_of(link.url)),
    )


def _article(page: str, url: str) -> str:
    import trafilatura

    if (tree := trafilatura.load_html(repair(page, url))) is None:
        return ""
    marker = f"kept{secrets.token_hex(4)}n"
    kept = _set_aside(tree, marker)
    found = trafilatura.extract(
        tree,
        output_format="html",
        include_comments=False,
        include_formatting=True,
        include_images=True,
        include_links=True,
    )
    if not found:
        return ""
    # Inline code has been set aside, so a `pre` is a block, which comes back doubled and indented.
    found = re.sub(r"</pre>\s*</pre>", "</pre>", re.sub(r"<pre>\s*<pre>", "<pre>", found))
    found = re.sub(rf"<(?:img|graphic) [^<>]*?({marker}\d+x)[^<>]*>", r"\1", found)
    return sanitize(re.sub(rf"{marker}(\d+)x", lambda mark: kept[int(mark[1])], found), url).strip()


def _set_aside(tree: HtmlElement, marker: str) -> list[str]:
    """Swaps what trafilatura would drop or break for numbered markers, and returns its HTML in that order."""
    kept: list[str] = []
    for one in tree.xpath("//video | //audio | //math | //a[@class='embed'] | //code[not(ancestor::pre)]"):
        link = one.get("href", "")
        if one.tag == "a" and not (player_address(link) or _PLAYER_ADDRESS.search(link)):
            # The other frames of a page are advertisements and comment forms.
            one.drop_tree()
        elif one.tag != "code" or "\n" not in one.text_content().strip():
            mark = f"{marker}{len(kept)}x"
            kept.append(lxml.html.tostring(one, encoding="unicode", with_tail=False))
            one.clear(keep_tail=True)
            if one.tag in ("math", "code"):
                one.tag, one.text = "span", mark
            else:
                one.tag = "img"
                one.set("src", f"https://kept.invalid/{mark}.jpg")
                _unmark_wrappers(one)
    notes = {link[1:] for link in tree.xpath("(//sup//a | //a[sup] | //li//a)/@href[starts-with(., '#')]")}
    for target in tree.xpath("(//li | //p | //sup | //a)[@id]"):
        if target.get("id") in notes:
            start = target[0] if len(target) and not (target.text or "").strip() else target
            start.text = f"{marker}{len(kept)}x{start.text or ''}"
            kept.append(start_tag("span", {"id": target.get("id")}) + "</span>")
    for caption in tree.iter("figcaption"):
        caption.tag = "p"
        caption.attrib.clear()
    return kept


def _unmark_wrappers(player: HtmlElement) -> None:
    """trafilatura discards whatever has a class such as `embed` or `player`."""
    for wrapper in islice(player.iterancestors(), _MAX_WRAPPERS):
        if len(wrapper) <= 2 and wrapper.tag in ("div", "figure", "span", "p"):
            wrapper.attrib.clear()


def _fault(article: str, entry: Entry) -> str | None:
    """Why the article should not replace the entry's body."""
    had, got = plain_text(entry.body or ""), plain_text(article)
    known, found = _words(had if len(had) > _POST_LENGTH else f"{entry.title} {had}"), _words(got)
    is_same_text = len(known) > 3 and len(known & found) >= 0.7 * len(known)
    own = f"{entry.title} {had}".casefold()
    for name, phrases in _NOTICES.items():
        # An entry may itself be about cookies, so a phrase that it uses is no evidence.
        uses = sum(phrase not in own for phrase in re.findall(phrases, got.casefold()))
        if is_same_text:
            is_notice = uses > 0 and len(got) - len(had) < _NOTICE_DENSITY
        else:
            is_unrelated = len(known & found) <= 0.2 * len(known)
            is_notice = uses * _NOTICE_DENSITY * (3 if is_unrelated else 1) >= len(got) > 0
        if is_notice:
            return f"shows {name} instead of the article"
    if len(had) > _POST_LENGTH and not is_same_text:
        return "does not hold this entry's text"
    has_new_media = len(_MEDIA.findall(article)) > len(_MEDIA.findall(entry.body or ""))
    if len(got) <= len(had) * (0.9 if has_new_media else 1) and (had or not has_new_media):
        return "holds no more than the entry does"
    return None


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))


def _lost_media(body: str, article: str) -> str:
    """The pictures and players of the entry that the article lacks. A comic is nothing but its picture."""
    found = {_file_name(one) for one in _MEDIA.findall(article)}
    lost = (one for one in _MEDIA.findall(body) if _file_name(one) not in found)
    return "".join(f"<p>{one}</p>" for one in lost if not is_hidden(attributes(one)))


def _file_name(media: str) -> str:
    """Without the size, since a feed often has a smaller copy of the page's picture."""
    address = re.search(r' (?:src|href)="([^"]*)"', media)
    return re.sub(r"-\d+x\d+(?=\.)|(?<=\.\w{3})\?.*", "", address[1]).rpartition("/")[2] if address else ""
