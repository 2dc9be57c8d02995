"""Which document defines each of a project's sources."""

from collections.abc import Iterator, Sequence
from functools import cache

from headwater.config.documents import Document, parse_document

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


def is_personal(document: Document) -> bool:
    """Whether it has a credential or a folder and does not say `shared: true`, even if it is broken."""
    fields = document.fields
    personal = (
        fields.get("apiKey") not in (None, "") or fields.get("path") or "@" in str(fields.get("baseUrl"))
    )
    return bool(personal) and str(fields.get("shared")).lower() != "true"


@cache
def _built_ins() -> list[Document]:
    # A built-in does not count as the operator's document, so its host may never be a private address.
    return [
        parse_document(id, text, level=None, location=BUILT_IN, by_operator=False)
        for id, text in _BUILT_INS.items()
    ]
