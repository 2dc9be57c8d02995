"""RSS, RDF and Atom. Publishers mix their elements freely, so one reader knows them all."""

import html
import re
from itertools import islice

from lxml import etree

from headwater.config import addresses
from headwater.errors import Invalid
from headwater.markup import plain_text, web_url
from headwater.priority import giving_way
from headwater.protocols.rss.drafts import MAX_TITLE, MAX_URL, Channel, EntryDraft, check_count, enclosure
from headwater.protocols.rss.text import clean, loose_text, paragraphs, unescape
from headwater.protocols.rss.xml import Element, NotRecognised

_PREFIXES = {
    "www.w3.org/2005/atom": "",
    "purl.org/atom/ns": "",
    "purl.org/rss/1.0": "",
    "my.netscape.com/rdf/simple/0.9": "",
    "purl.org/rss/1.0/modules/content": "content:",
    "purl.org/dc/elements/1.1": "dc:",
    "purl.org/dc/terms": "dc:",
    "search.yahoo.com/mrss": "media:",
    "www.itunes.com/dtds/podcast-1.0.dtd": "itunes:",
    "www.w3.org/1999/xhtml": "xhtml:",
}
_BASE = "{http://www.w3.org/XML/1998/namespace}base"
_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_ABOUT = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}about"
_PROSE = ("{*}title", "{*}description", "{*}summary", "{*}content", "{*}encoded")
_NAMESPACE = re.compile(r"""\sxmlns(?::\w+)?="[^"]*"|(?<=<)\w+:|(?<=</)\w+:""")
_SIZE = re.compile(r"[-_/]\d{2,4}x\d{2,4}|[-_](?:thumb|small|medium|large)\w*", re.I)
_MAIL_AND_NAME = re.compile(r"\S+@\S+ \((.+)\)")


class _Names(dict[object, str]):
    """From an element's tag to its usual name, such as `title` or `dc:creator`, in lower case."""

    def __init__(self, root: Element) -> None:
        self._own = str(root.tag).rpartition("}")[0]

    def __missing__(self, tag: object) -> str:
        namespace, _, name = str(tag).rpartition("}")
        known = namespace.partition("//")[2].rstrip("/#").lower()
        self[tag] = _PREFIXES.get(known, "" if namespace in ("", self._own) else "other:") + name.lower()
        return self[tag]


def read_xml_feed(root: Element, home: str) -> Channel:
    names = _Names(root)
    if names[root.tag] == "opml":
        raise NotRecognised("This is an OPML list of feeds, not a feed. Import it instead.")
    channel = next((child for child in root if names[child.tag] == "channel"), root)
    is_atom = names[root.tag] == "feed"
    items = [
        one
        for one in root.iter("{*}item", "{*}entry")
        if names[one.tag] in ("item", "entry")
        # An element left open puts the entries after it inside it, but one inside prose is only quoted.
        and (one.getparent() is channel or next(one.iterancestors(*_PROSE), None) is None)
    ]
    if channel is root and not is_atom and not items:
        raise Invalid("The feed has no channel.")
    check_count(len(items))
    base = _base(root, None, home)
    base = base if channel is root else _base(channel, base, home)
    about = _read(channel, names, is_atom, base, home)
    drafts = [_read(item, names, is_atom, base, home) for item in giving_way(items)]
    site = (web_url(about.link, base) or "") if base and base != home else about.link
    # RSS puts its picture's address in a child, `url`; Atom's `icon` and `logo` hold theirs as text.
    said = {names[child.tag]: (child.findtext("{*}url") or child.text or "").strip() for child in channel}
    icon = said.get("icon") or said.get("image") or said.get("logo") or about.image
    language = about.language or root.get(_LANG, "")
    icon = (web_url(icon, base) or "") if base and base != home else icon
    ttl, new_address = said.get("ttl", ""), said.get("itunes:new-feed-url", "")
    return Channel(about.title, site, about.author, language, drafts, icon, ttl, new_address)


def _read(item: Element, names: _Names, is_atom: bool, base: str | None, home: str) -> EntryDraft:
    draft = EntryDraft(base=base)
    if item.keys():
        draft.id, draft.language = item.get(_ABOUT, ""), item.get(_LANG, "")
        draft.permalink, draft.base = draft.id, _base(item, base, home)
    draft.body_base = draft.base
    spare: list[Element] = []
    for child in item:
        match names[child.tag]:
            case "title":
                draft.title = draft.title or _title(child, is_atom)
            case "link":
                _link(child, draft, home)
            case "guid" | "id":
                draft.id = (child.text or "").strip()
                if draft.id.startswith("http") and child.get("isPermaLink", "").lower() != "false":
                    draft.permalink = draft.id
            case "pubdate" | "published" | "issued" | "dc:issued":
                draft.published = draft.published or (child.text or "").strip()
            case "updated" | "modified" | "dc:modified":
                draft.updated = (child.text or "").strip()
            case "description" | "summary":
                draft.summary = draft.summary or _markup(child, is_atom)
            case "content:encoded" | "content":
                draft.content = draft.content or _markup(child, is_atom)
                if child.get(_BASE):
                    draft.body_base = _base(child, draft.base, home)
            case "author" | "dc:creator":
                if (
                    len(draft.author) < MAX_TITLE
                    and (name := _person(child))
                    and f", {name}, " not in f", {draft.author}, "
                ):
                    draft.author = f"{draft.author}, {name}" if draft.author else name
            case "category" | "dc:subject":
                if len(draft.tags) < 100:
                    draft.tags += (loose_text(child.get("label") or child.get("term") or child.text or ""),)
            case "item" | "entry":
                pass
            case _:
                spare.append(child)
    for child in spare:
        _fill_in(child, names, draft)
    return draft


def _fill_in(child: Element, names: _Names, draft: EntryDraft) -> None:
    """From the elements that count only where the usual ones say nothing."""
    text = (child.text or "").strip()
    match names[child.tag]:
        case "dc:date" | "dc:created" | "created" | "date":
            draft.published = draft.published or text
        case "language" | "dc:language":
            draft.language = draft.language or text
        case "dc:title" | "itunes:title" | "media:title":
            draft.title = draft.title or loose_text(text)
        case "dc:description" | "itunes:summary" | "media:description":
            draft.summary = draft.summary or (text if "</" in text else paragraphs(text))
        case "xhtml:body" | "xhtml:div" | "body":
            draft.content = draft.content or _markup(child, False)
        case "itunes:author":
            draft.author = draft.author or loose_text(text)
        case "media:thumbnail" | "itunes:image":
            draft.image = draft.image or child.get("url") or child.get("href") or ""
        case "media:rating":
            draft.sensitive = text == "adult"
        case "enclosure":
            _enclose(draft, child.get("url") or text, child.get("type"), child.get("length"))
        case "media:content" | "media:group":
            url, media_type = child.get("url", ""), child.get("type", "")
            kind = media_type.partition("/")[0] or child.get("medium")
            if kind in ("audio", "video"):
                _enclose(draft, url, media_type, child.get("fileSize"))
            elif kind in ("image", None) and "gravatar.com" not in url:
                draft.image = draft.image or url
                if url and _is_one_of_several(child):
                    said = loose_text(child.findtext("{*}description") or "")
                    _enclose(draft, url, media_type or "image/*", child.get("fileSize"), said)
            # Inside one picture or file, a title or description is that file's and not the entry's.
            for inner in child:
                if not url or names[inner.tag] in ("media:thumbnail", "media:rating"):
                    _fill_in(inner, names, draft)


def _is_one_of_several(picture: Element) -> bool:
    """Whether a `media:content` is part of a gallery. One in a group, or beside its twins, is only a size."""
    parent = picture.getparent()
    if parent is None or str(parent.tag).endswith("group"):
        return False
    others = islice(parent.iterchildren(str(picture.tag)), 100)
    files = {
        _SIZE.sub("", one.get("url", "").partition("?")[0])
        for one in others
        if "gravatar.com" not in one.get("url", "")
    }
    return len(files) > 1


def _enclose(draft: EntryDraft, url: str, media_type: str | None, length: str | None, said: str = "") -> None:
    if len(draft.enclosures) < 100:
        draft.enclosures += (enclosure(url.strip(), media_type, length, said),)


def _link(link: Element, draft: EntryDraft, home: str) -> None:
    href = link.get("href")
    if href is None and link.get("rel", "alternate") == "alternate":
        draft.link = (link.text or "").strip() or draft.link
        return
    href = (href or link.text or "").strip()
    if link.get(_BASE):
        href = web_url(href, _base(link, draft.base, home)) or ""
    relation = link.get("rel") or "alternate"
    if relation == "enclosure":
        _enclose(draft, href, link.get("type"), link.get("length"))
    elif relation == "alternate" and "html" in link.get("type", "html"):
        draft.link = draft.link or href
    elif relation in ("alternate", "related"):
        draft.permalink = href


def _base(element: Element, outer: str | None, home: str) -> str | None:
    base = web_url(element.get(_BASE, "")[:MAX_URL], outer or home) or outer
    # A feed that is its own base would pass its password and query on to every link like "#note".
    return home if base and addresses.host_of(base) and _is_same_page(base, home) else base


def _is_same_page(url: str, home: str) -> bool:
    return addresses.bare_address(url).partition("//")[2] == home.partition("//")[2]


def _title(title: Element, is_atom: bool) -> str:
    kind = title.get("type", "")
    if len(title):
        return clean(plain_text(_inner(title))) if kind else loose_text(html.unescape(_inner(title)))
    text = title.text or ""
    if "html" in kind and "xhtml" not in kind:
        return clean(plain_text(text))
    if kind == "text":
        return clean(text)
    return unescape(clean(text)) if is_atom else loose_text(text)


def _markup(element: Element, is_atom: bool) -> str:
    if len(element):
        return _inner(element)
    text = (element.text or "").strip()
    if is_atom and "html" not in (kind := element.get("type", "")):
        if kind and not kind.startswith("text"):
            return ""
        # Atom's default is text, but many who leave the type out send HTML.
        if kind or not ("</" in text or "/>" in text):
            return paragraphs(text)
    return text


def _inner(element: Element) -> str:
    whole = etree.tostring(element, encoding="unicode", with_tail=False)
    return _NAMESPACE.sub("", whole[whole.index(">") + 1 : whole.rindex("<")]).strip()


def _person(element: Element) -> str:
    if len(element):
        names = (child.text for child in element if str(child.tag).endswith("name"))
        return loose_text(next(names, None) or "")
    name = loose_text(element.text or "")
    return found[1] if (found := _MAIL_AND_NAME.fullmatch(name[:300])) else name
