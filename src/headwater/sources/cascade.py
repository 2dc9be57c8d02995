"""Which document defines each of a project's sources."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from headwater.config.documents import Document, parse_document
from headwater.sources.document import is_personal
from headwater.timeline.entry import Entry
from headwater.timeline.policy import Policy

BUILT_IN = "built-in"

_BUILT_INS = {
    "rss": "protocol: rss\ntitle: RSS and Atom",
    "catalog": "protocol: catalog\ntitle: Catalog",
    "wikipedia-en": "protocol: wikipedia\ntitle: English Wikipedia\nlanguage: en",
    "usgs": "protocol: usgs\ntitle: USGS earthquakes",
    "mastodon-social": "protocol: mastodon\ntitle: mastodon.social\nbaseUrl: https://mastodon.social",
    "bluesky": "protocol: bluesky\ntitle: Bluesky",
    "hackernews": "protocol: hackernews\ntitle: Hacker News",
}


class _Closed(Policy, frozen=True):
    def allows(self, entry: Entry) -> bool:
        return False


def winners(documents: Sequence[Document], is_default_project: bool) -> Iterator[tuple[Document, bool]]:
    """The innermost document of each id, and whether the installation lets it send pseudonyms."""
    seen = set()
    for document in (*documents, *_built_ins()):
        if document.id in seen:
            continue
        if document.level is None and not is_default_project and is_personal(document):
            continue
        seen.add(document.id)
        ceiling = next((d for d in documents if d.id == document.id and d.level is None), document)
        yield document, ceiling.fields.get("readerIdentity") == "pseudonym"


def policy_while_broken(document: Document) -> Policy:
    """A typo must not lift a policy, so the items of a broken source that has one stay hidden."""
    unreadable = document.error and not document.text
    has_policy = re.search(r"^[^#\n]*(block|sensitive)", document.text.replace("\0", ""), re.I | re.M)
    return _Closed(hide_sensitive=True) if unreadable or has_policy else Policy()


@cache
def _built_ins() -> list[Document]:
    # Not the operator's: a built-in's host may never turn out to be a private address.
    return [
        parse_document(id, text, level=None, location=BUILT_IN, by_operator=False)
        for id, text in _BUILT_INS.items()
    ]
