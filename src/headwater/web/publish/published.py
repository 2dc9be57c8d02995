"""An entry as it is handed to another program: by Ode, Atom or JSON Feed."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from html import escape

from msgspec.structs import replace

from headwater.markup import web_url
from headwater.timeline.entry import Entry

MINTED_NOTICE = "Written by a model."


def published(entry: Entry, base: str) -> Entry:
    """With an id that is unique across sources, a link in any case, and minted text marked as such."""
    # The id is encoded, since it can hold slashes.
    name = urlsafe_b64encode(f"{entry.source}/{entry.id}".encode()).decode().rstrip("=")
    return replace(labelled(entry), id=name, url=web_url(entry.url) or item_page(entry, base))


def item_page(entry: Entry, base: str) -> str:
    return f"{base}/-/items/{entry.id}"


def labelled(entry: Entry) -> Entry:
    """What a model wrote says so at its top."""
    if not entry.by_model:
        return entry
    return replace(entry, body=f"<p><em>{MINTED_NOTICE}</em></p>{entry.body or ''}")


def content_of(entry: Entry) -> str:
    """Its body or else its summary as HTML, after any content warning."""
    warning = entry.extras.get("contentWarning") or (entry.extras.get("sensitive") and "sensitive")
    notice = f"<p><strong>Content warning: {escape(str(warning))}</strong></p>" if warning else ""
    return notice + (entry.body or (f"<p>{escape(entry.summary)}</p>" if entry.summary else ""))


def locate(published_id: str) -> tuple[str, str] | None:
    """The source and its own id, for an id that `published` made."""
    try:
        source, _, entry_id = urlsafe_b64decode(published_id + "==").decode().partition("/")
    except ValueError:
        return None
    return (source, entry_id) if entry_id else None


def provenance(entry: Entry) -> dict[str, str]:
    """`origin` is there only for items: a live entry has none."""
    facts = {
        "origin": entry.origin,
        "kind": entry.kind if entry.origin else None,
        "feed": entry.feed,
        "run": entry.run,
        "stream": entry.stream_title,
    }
    return {key: value for key, value in facts.items() if value}
