"""Where a web page's feeds may be."""

import re
from collections.abc import Iterable
from urllib.parse import urljoin

from lxml import etree

from headwater.config import addresses
from headwater.markup import web_url
from headwater.net.client import Reply
from headwater.protocols.decoding import decode

_MAX_LINKS = 6
_TYPES = re.compile(r"application/(?:rss\+xml|atom\+xml|rdf\+xml|feed\+json|json|xml)|text/xml")
_FEED_LINK = re.compile(r"(?:/(?:feed|rss|atom)/?|\.(?:rss|atom|rdf)|(?:feed|rss|atom|index)\.(?:xml|json))$")
_USUAL_PATHS = ("feed", "rss", "feed.xml", "rss.xml", "atom.xml", "index.xml", "feed.json", ".rss")


def candidates(page: Reply) -> list[list[str]]:
    """Groups of addresses, the likeliest first. The first group that holds a feed is the answer."""
    text = decode(page.body, page.headers.get("Content-Type", ""))
    tree = etree.fromstring(b"<html>" + text.encode(), etree.HTMLParser(encoding="utf-8"))
    base = next((web_url(one.get("href"), page.url) for one in tree.iter("base")), None) or page.url

    def resolved(links: Iterable[etree._Element]) -> list[str]:
        hrefs = (link.get("href", "") for link in links)
        urls = (
            web_url(addresses.complete(href) if href.startswith("feed:") else href, base) for href in hrefs
        )
        return list(dict.fromkeys(url for url in urls if url and not addresses.problem(url)))[:_MAX_LINKS]

    declared = resolved(
        link
        for link in tree.iter("link")
        if {"alternate", "feed"} & set(link.get("rel", "").lower().split())
        and _TYPES.match(link.get("type", "").strip().lower())
    )
    linked = resolved(link for link in tree.iter("a") if _FEED_LINK.search(link.get("href", "")))
    here = addresses.bare_address(page.url)
    folder = urljoin(here, ".") if re.search(r"//.*/[^/]*\.\w+$", here) else here.rstrip("/") + "/"
    folders = dict.fromkeys((folder, urljoin(here, "/")))
    own = [url for url in linked if addresses.host_of(url) == addresses.host_of(here)]
    return [declared, own, *([one + path] for one in folders for path in _USUAL_PATHS), linked]
