"""Writing items to their tables. These functions run inside the caller's transaction."""

import secrets
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, and_, delete, exists, select, update

from headwater import clock
from headwater.catalog import numbers
from headwater.catalog.enrich.sanitise import safe_entry
from headwater.catalog.enrich.twins import link_twins
from headwater.catalog.hiding import hide_secrets, without_secrets
from headwater.catalog.search import index
from headwater.priority import giving_way
from headwater.store.database import batches, upsert
from headwater.store.lists import insert_rows, one_of
from headwater.store.packing import pack, unpack
from headwater.store.tables.catalog import (
    clips,
    inbox,
    item_entries,
    item_vectors,
    items,
    pending_items,
    picks,
)
from headwater.timeline.entry import INDEXED_TERMS, Entry
from headwater.timeline.filter import primary_language
from headwater.timeline.links import link_number, story_url
from headwater.timeline.policy import author_name, host_name
from headwater.timeline.words import index_terms

NOBODY_KEEPS: ColumnElement[bool] = and_(
    *(~exists().where(pointers.c.item_id == items.c.id) for pointers in (picks, clips, inbox))
)

_decode = msgspec.json.Decoder(Entry).decode
_TEXTS = (
    select(
        items.c.id,
        items.c.project_id,
        items.c.subscription_id,
        pending_items.c.stamp,
        pending_items.c.entry,
        item_entries.c.entry,
    )
    .select_from(items.outerjoin(pending_items).outerjoin(item_entries))
    .where(one_of(items.c.id, "ids"))
)
_AS_CLIPPED = (
    select(clips.c.item_id, clips.c.entry)
    .where(one_of(clips.c.item_id, "ids"), clips.c.entry.is_not(None))
    .order_by(clips.c.id)
)


class NewItem(NamedTuple):
    """An entry, with what it is known by when its stream lists it again."""

    entry: Entry
    key: str
    stated_at: int = 0
    fingerprint: str = ""


class StoredText(NamedTuple):
    # Sanitised, and the same for everyone.
    entry: Entry
    # None once it is indexed.
    stamp: int | None
    # The earlier forms of it that people clipped.
    as_clipped: list[Entry]
    project_id: int
    subscription_id: int
    # The terms that it was last indexed by, if those left something out.
    indexed_terms: list[str] | None

    @property
    def forms(self) -> list[Entry]:
        """A clip is found by the words that it was clipped with."""
        return [self.entry, *self.as_clipped]


def terms_in(entries: Iterable[Entry]) -> list[str]:
    return [term for entry in entries for term in index_terms(entry)]


def packed(entry: Entry, indexed_terms: list[str] | None = None) -> bytes:
    if indexed_terms is not None:
        entry = replace(entry, extras=entry.extras | {INDEXED_TERMS: indexed_terms})
    return pack(msgspec.json.encode(entry))


def unpacked(stored: bytes) -> Entry:
    return _with_indexed_terms(stored)[0]


def link_of(project_id: int, entry: Entry) -> int | None:
    return link_number(project_id, story_url(entry))


def add_items(
    connection: Connection,
    project_id: int,
    subscription_id: int,
    new: Sequence[NewItem],
    *,
    backlog: bool = False,
) -> range:
    """Stores them as pending, numbered in that order. Call `Catalog.index_soon` after the commit."""
    if not new:
        return range(0)
    ids = numbers.draw(connection, len(new))
    shared = {"project_id": project_id, "subscription_id": subscription_id, "arrived_at": clock.now()}
    shared |= {"backlog": backlog, "has_twin": False}
    rows = [
        {
            "id": id,
            "published_at": clock.to_micros(item.entry.published_at),
            **shared,
            **_columns(project_id, item),
        }
        for id, item in zip(ids, new, strict=True)
    ]
    insert_rows(connection, items, rows)
    pending = [
        {"item_id": id, "stamp": 0, "entry": packed(one.entry)} for id, one in zip(ids, new, strict=True)
    ]
    insert_rows(connection, pending_items, pending)
    link_twins(connection, [row["link"] for row in rows if row["origin"] == "synced"])
    return ids


def edit_item(connection: Connection, project_id: int, id: int, edit: NewItem) -> None:
    """Its source changed it. It keeps its number and its date, and each clip keeps the text that it had."""
    (before,) = take_out_of_index(connection, [id]).values()
    _preserve_clips(connection, id, before.entry)
    set_entry(connection, id, edit.entry)
    connection.execute(delete(item_vectors).where(item_vectors.c.item_id == id))
    old_link, columns = (
        connection.scalar(select(items.c.link).where(items.c.id == id)),
        _columns(project_id, edit),
    )
    connection.execute(update(items).where(items.c.id == id).values(columns))
    if old_link != columns["link"]:
        connection.execute(update(items).where(items.c.id == id).values(has_twin=False, story=None))
        link_twins(connection, [old_link, columns["link"]])


def amend_item(
    connection: Connection, id: int, user_id: int, extras: dict[str, Any], body: str | None
) -> None:
    """A person adds to it. A new body also goes into their own clip, and into nobody else's."""
    (before,) = take_out_of_index(connection, [id]).values()

    def amended(entry: Entry) -> Entry:
        return replace(entry, body=body or entry.body, extras=entry.extras | extras)

    if body:
        _preserve_clips(connection, id, before.entry, clips.c.user_id.is_distinct_from(user_id))
    mine = (clips.c.item_id == id, clips.c.user_id == user_id)
    if kept := connection.scalar(select(clips.c.entry).where(*mine)):
        connection.execute(
            update(clips).where(*mine).values(entry=packed(safe_entry(amended(unpacked(kept)))))
        )
    set_entry(connection, id, amended(before.entry))


def set_entry(connection: Connection, id: int, entry: Entry) -> None:
    """Replaces the text of an item that was taken out of the index."""
    connection.execute(update(pending_items).where(pending_items.c.item_id == id).values(entry=packed(entry)))


def set_dates(connection: Connection, dates: Mapping[int, int]) -> None:
    """Copies these items' corrected dates into their texts and picks."""
    for id, text in texts_of(connection, list(dates)).items():
        if text.entry.published_at != (moment := clock.from_micros(dates[id])):
            take_out_of_index(connection, [id])
            set_entry(connection, id, replace(text.entry, published_at=moment))
            connection.execute(update(picks).where(picks.c.item_id == id).values(published_at=dates[id]))


def erase_secrets(connection: Connection, ids: Sequence[int], parts: Collection[str]) -> None:
    """Takes an erased address out of the items that outlive it, and out of the clips of them."""
    for id in take_out_of_index(connection, ids) if parts else ():
        set_entry(connection, id, hide_secrets(texts_of(connection, [id])[id].entry, parts))
        connection.execute(update(items).where(items.c.id == id).values(key="", title=""))
        reasons = select(picks.c.id, picks.c.reason).where(picks.c.item_id == id, picks.c.reason != "")
        for pick_id, reason in connection.execute(reasons).all():
            reason = without_secrets(reason, parts)
            connection.execute(update(picks).where(picks.c.id == pick_id).values(reason=reason))
        kept = select(clips.c.id, clips.c.entry).where(clips.c.item_id == id, clips.c.entry.is_not(None))
        for clip_id, entry in connection.execute(kept).all():
            hidden = packed(hide_secrets(unpacked(entry), parts))
            connection.execute(update(clips).where(clips.c.id == clip_id).values(entry=hidden))


def delete_items(connection: Connection, ids: Iterable[int]) -> list[int]:
    """Deletes those that nobody keeps, and returns their ids."""
    numbers.lock_catalog(connection)
    deleted: list[int] = []
    for batch in batches(list(ids)):
        doomed = connection.execute(
            select(items.c.id, items.c.link).where(items.c.id.in_(batch), NOBODY_KEEPS)
        ).all()
        gone = [id for id, _ in doomed]
        if index.needs_terms_to_remove(connection):
            _unindex(connection, texts_of(connection, gone))
        connection.execute(delete(items).where(items.c.id.in_(gone)))
        link_twins(connection, [link for _, link in doomed], only_undo=True)
        deleted += gone
    return deleted


def texts_of(connection: Connection, ids: Sequence[int]) -> dict[int, StoredText]:
    """What is stored of these items, for deriving from it or changing it. Only a `Reader` may show it."""
    found = {}
    for row in giving_way(connection.execute(_TEXTS, {"ids": ids}).all()):
        id, project_id, subscription_id, stamp, raw, stored = row
        entry, terms = (safe_entry(unpacked(raw)), None) if raw else _with_indexed_terms(stored)
        found[id] = StoredText(entry, stamp, [], project_id, subscription_id, terms)
    for id, entry in connection.execute(_AS_CLIPPED, {"ids": ids}).all():
        if id in found:
            found[id].as_clipped.append(unpacked(entry))
    return found


def take_out_of_index(connection: Connection, ids: Sequence[int]) -> dict[int, StoredText]:
    """Makes them pending. This comes before any change to an item's text, or to the text of a clip of it."""
    numbers.lock_catalog(connection)
    texts = texts_of(connection, ids)
    _unindex(connection, texts)
    stamp = secrets.randbits(62)
    for id in texts:
        pending = upsert(connection, pending_items).values(item_id=id, stamp=stamp)
        connection.execute(pending.on_conflict_do_update(index_elements=["item_id"], set_={"stamp": stamp}))
    return texts


def _preserve_clips(connection: Connection, id: int, entry: Entry, *whose: ColumnElement[bool]) -> None:
    unchanged = (clips.c.item_id == id, clips.c.entry.is_(None), *whose)
    connection.execute(update(clips).where(*unchanged).values(entry=packed(entry)))


def _unindex(connection: Connection, texts: dict[int, StoredText]) -> None:
    indexed = ((id, text) for id, text in sorted(texts.items()) if text.stamp is None)
    index.remove(connection, [(id, text.indexed_terms or terms_in(text.forms)) for id, text in indexed])


def _with_indexed_terms(stored: bytes) -> tuple[Entry, list[str] | None]:
    entry = _decode(unpack(stored))
    return entry, entry.extras.pop(INDEXED_TERMS, None)


def _columns(project_id: int, item: NewItem) -> dict[str, Any]:
    entry = item.entry
    return {
        "origin": entry.origin,
        "kind": entry.kind,
        "source": entry.source,
        "host": host_name(entry.url),
        "author": author_name(entry.author),
        "sensitive": bool(entry.extras.get("sensitive")),
        "language": primary_language(entry.language or ""),
        "link": link_of(project_id, entry),
        "key": item.key,
        "stated_at": item.stated_at,
        "title": entry.title,
        "fingerprint": item.fingerprint,
    }
