"""XML as publishers write it: well-formed documents are parsed as they are, and others mended first."""

import html
import re
from html.entities import html5

from lxml import etree

from headwater.errors import Invalid, TooLarge

Element = etree._Element

# libxml2 enforces this limit.
MAX_DEPTH = 256
_TOO_DEEP = f"Its elements are nested more than {MAX_DEPTH} deep, the limit."
# A tree costs memory by the tag, whatever the size of the file.
MAX_TAGS = 500_000
_MAX_REPAIRS = 300_000
_BEYOND_REPAIR = "Its XML is damaged beyond repair."

_LISTED = ("item", "entry", "outline")
_START = re.compile(
    r"<(?:\?xml\s|!DOCTYPE\s+(?:rss|feed|rdf|opml)|(?:\w+:)?(?:rss|feed|RDF|opml)[\s>])", re.I
)
# These sections may quote any tag.
_OPENING_COMMENTS = re.compile(r"\A(?:(?:\s|<\?[^<>]*>)*+<!--.*?-->)++", re.S)
_PAGE = re.compile(r"<(?:!DOCTYPE\s+html|html|head|body)[\s>]", re.I)
_ROOT = re.compile(r"<((?:\w+:)?(?:rss|feed|RDF|opml))(?=[\s>/])[^<>]*>", re.I)
_DECLARATION = re.compile(r"<\?xml\s[^<>]*>", re.I)
_ENTITY = re.compile(r"""<!ENTITY\s+(?:([\w.-]+)\s+(["'])(?:[^"'&%<]++|&#(?!38;|x26;)\w+;)*+\2\s*>)?""")
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_CDATA = r"<!\[CDATA\[.*?(?:\]\]>|\Z)"
_STRAY = re.compile(
    _CDATA + r"|(?:&#\w{1,9};){1,64}|&(?!lt;|gt;|amp;|quot;)(?:([\w.-]{1,32});)?|<(?![A-Za-z_/!?])|\]\]>",
    re.S,
)
_TAG = re.compile(_CDATA + r"|<!--.*?(?:-->|\Z)|<(/?)([A-Za-z_][\w:.-]*+)[^<>]*+>", re.S)
# Elements that hold text or HTML, in which a tag left open must not swallow the entries after it.
_PROSE = re.compile(
    _CDATA + r"|<(title|description|summary|content|content:encoded|author|dc:creator)(\s[^<>]*)?(?<!/)>"
    r"(.*?)(</\1\s*>|(?=</(?:item|entry)>)|\Z)",
    re.S | re.I,
)


class NotRecognised(Invalid):
    """Not a damaged document, but another kind."""


def read_xml(text: str, what: str) -> Element:
    """The root element. `what` names the expected kind of document in errors."""
    text = _OPENING_COMMENTS.sub("", text, 1)
    start = _START.search(text)
    root = _ROOT.search(text)
    if _PAGE.search(text, 0, root.start() if root else len(text)):
        raise NotRecognised(f"This is a web page, not {what}.")
    if not start or not root:
        raise NotRecognised(f"This is not {what}.")
    entities = {found[1] for found in _ENTITY.finditer(text, 0, root.start())}
    if None in entities:
        raise Invalid("It declares XML entities that are nested or external, which is not allowed.")
    if len(text) > MAX_TAGS and text.count("<") > MAX_TAGS:
        raise TooLarge(f"It has more than {MAX_TAGS:,} tags, the limit.")
    # What comes before the document is blank lines, a BOM, or a warning from the publisher's PHP.
    text = _DECLARATION.sub("", text[start.start() : root.start()]) + text[root.start() :]
    if (tree := _parse(text, recover=False)) is not None:
        return tree
    ends = [found.end() for found in re.finditer(rf"</{root[1]}\s*>", text, re.I)]
    if not ends:
        raise Invalid(f"It is cut off: the closing </{root[1]}> is missing.")
    text = _FORBIDDEN.sub("", text[: ends[-1]])
    text, repairs = _STRAY.subn(lambda found: _mend(found, entities), text, _MAX_REPAIRS)
    if repairs == _MAX_REPAIRS:
        raise Invalid(_BEYOND_REPAIR)
    if (tree := _parse(text, recover=False)) is not None:
        return tree
    text = _balanced(_PROSE.sub(_quote, text))
    tree = _parse(text, recover=True)
    # Recovery can give up halfway, and say nothing.
    written = sum(tag[2] in _LISTED and not tag[1] for tag in _TAG.finditer(text))
    if tree is None or sum(1 for _ in tree.iter(*(f"{{*}}{name}" for name in _LISTED))) < written:
        raise Invalid(_BEYOND_REPAIR)
    return tree


def _parse(text: str, *, recover: bool) -> Element | None:
    parser = etree.XMLParser(
        encoding="utf-8",
        recover=recover,
        resolve_entities="internal",
        remove_comments=True,
        remove_pis=True,
        collect_ids=False,
    )
    try:
        tree = etree.fromstring(text.encode(), parser)
    except etree.XMLSyntaxError:
        tree = None
    for error in parser.error_log:
        if "depth" in error.message:
            raise TooLarge(_TOO_DEEP)
        if "amplification" in error.message or error.type_name == "ERR_RESOURCE_LIMIT":
            raise TooLarge("Its XML entities or one of its texts grow past the limit.")
    return tree


def _mend(found: re.Match[str], declared: set[str]) -> str:
    stray, name = found[0], found[1]
    if stray.startswith("<![") or name in declared:
        return stray
    if stray.startswith("&#"):
        # Emoji are often written as two references, one for each half of a surrogate pair.
        stray = re.sub(r"&#([xX][dD][89a-fA-F][0-9a-fA-F]{2}|5[5-7]\d{3});", _half, stray)
        stray = (
            html.unescape(stray)
            .replace("\ufffd", "")
            .encode("utf-16", "surrogatepass")
            .decode("utf-16", "ignore")
        )
    elif name:
        stray = html5.get(name + ";", stray)
    return html.escape(_FORBIDDEN.sub("", stray))


def _half(found: re.Match[str]) -> str:
    return chr(int(found[1][1:], 16) if found[1][0] in "xX" else int(found[1]))


def _quote(found: re.Match[str]) -> str:
    name, attributes, inside, end = found.groups("")
    if not end or "<" not in inside or "<![CDATA[" in inside or (name == "author" and "<name" in inside):
        return found[0]
    return f"<{name}{attributes.replace('xhtml', 'html')}><![CDATA[{inside}]]>{end}"


def _balanced(text: str) -> str:
    """libxml2's recovery takes any end tag for the awaited one, and then drops the rest of the document."""
    opened: list[str] = []

    def balance(found: re.Match[str]) -> str:
        tag, is_end, name = found[0], found[1], found[2]
        if not name:
            return tag
        # Word processors and web pages turn the spaces in a tag into no-break ones.
        tag = tag.replace("\xa0", " ")
        if tag.endswith("/>"):
            return tag
        if not is_end:
            opened.append(name)
            if len(opened) > MAX_DEPTH:
                raise TooLarge(_TOO_DEEP)
            return tag
        ends = ""
        if opened and name.lower() == opened[-1].lower():
            return f"</{opened.pop()}>"
        if name in opened:
            while (last := opened.pop()) != name:
                ends += f"</{last}>"
            ends += tag
        return ends

    return _TAG.sub(balance, text)
