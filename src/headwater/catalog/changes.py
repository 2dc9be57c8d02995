"""The items of a polled subscription: finding those that a poll may have met again, and storing the poll."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, bindparam, case, select
from sqlalchemy import update as update_rows

from headwater.catalog import numbers, rows
from headwater.catalog.enrich.sanitise import safe_entry, without_claims
from headwater.catalog.imported import take_over_stars
from headwater.catalog.lookups import rows_with
from headwater.catalog.rows import NewItem
from headwater.markup import plain_text, storable
from headwater.store.database import batches
from headwater.store.tables.catalog import items, picks
from headwater.timeline.entry import FULL_TEXT, MODEL_SUMMARY, SUMMARY_MODEL, Entry

_LONG_TEXT_WORDS = 20
# An edit that leaves less than this of a picked post is not applied.
_PICK_KEEPS = 0.5


class Known(NamedTuple):
    id: int
    key: str
    link: int | None
    title: str
    # In microseconds.
    stated_at: int
    published_at: int
    fingerprint: str


class Wording(NamedTuple):
    """A text as its pairs of neighbouring words, for telling an edit from another text."""

    pairs: frozenset[tuple[str, str]] = frozenset()

    @classmethod
    def of(cls, text: str) -> "Wording":
        words = [word.strip(".,;:!?") for word in text.split()]
        return cls(frozenset(zip(["", *words], words, strict=False)))

    @property
    def is_long(self) -> bool:
        return len(self.pairs) >= _LONG_TEXT_WORDS

    def share_in(self, other: "Wording") -> float:
        return len(self.pairs & other.pairs) / len(self.pairs) if self.pairs else 0


_KNOWN = select(*(items.c[name] for name in Known._fields))
_OF_SUBSCRIPTION = _KNOWN.where(items.c.subscription_id == bindparam("subscription"))
_LATEST = _OF_SUBSCRIPTION.order_by(items.c.id.desc()).limit(bindparam("count"))
_SET_MARKS = update_rows(items).where(items.c.id == bindparam("item"))


def known(connection: Connection, subscription_id: int, *conditions: ColumnElement[bool]) -> list[Known]:
    """In the order that they arrived."""
    query = _KNOWN.where(items.c.subscription_id == subscription_id, *conditions)
    return sorted(map(Known._make, connection.execute(query).all()))


def latest(connection: Connection, subscription_id: int, count: int) -> list[Known]:
    found = connection.execute(_LATEST, {"subscription": subscription_id, "count": count})
    return list(map(Known._make, found.all()))


def known_by(
    connection: Connection, subscription_id: int, column: str, values: Collection[object]
) -> list[Known]:
    """Those whose `key`, `link` or `published_at` is one of these. Each has an index."""
    found = rows_with(
        connection, _OF_SUBSCRIPTION, items.c[column], list(values), subscription=subscription_id
    )
    return list(map(Known._make, found))


def wordings(listed: Entry, stored: Entry) -> tuple[Wording, Wording]:
    """Of both. Once an article was fetched for an item, only its summary is still the feed's."""
    if FULL_TEXT in stored.extras:
        return Wording.of(listed.summary or ""), Wording.of(stored.summary or "")
    first, second = (plain_text(one.body or "") or one.summary or "" for one in (listed, stored))
    return Wording.of(first), Wording.of(second)


def insert(
    connection: Connection,
    project_id: int,
    subscription_id: int,
    source: str,
    new: Sequence[NewItem],
    *,
    backlog: bool = False,
) -> range:
    stored = [
        NewItem(_as_item(one.entry, source), storable(one.key), one.stated_at, one.fingerprint) for one in new
    ]
    ids = rows.add_items(connection, project_id, subscription_id, stored, backlog=backlog)
    take_over_stars(connection, project_id, ids)
    return ids


def update(connection: Connection, project_id: int, edits: Mapping[int, NewItem]) -> None:
    """Each item keeps its date, a model's summary, and an article that was fetched for it."""
    for batch in batches(list(edits)):
        numbers.lock_catalog(connection)
        picked = set(connection.scalars(select(picks.c.item_id).where(picks.c.item_id.in_(batch))))
        unedited = {}
        for id, text in rows.texts_of(connection, batch).items():
            before, edit = text.entry, edits[id]
            entry = _edited(before, edit.entry)
            if safe_entry(entry) == before or (id in picked and _loses_text(before, entry)):
                unedited[id] = edit
            else:
                rows.edit_item(connection, project_id, id, edit._replace(entry=entry))
        restamp(connection, unedited)


def restamp(connection: Connection, listed: Mapping[int, NewItem]) -> None:
    """Notes how these items are listed now. Their texts, and so the index, stay as they are."""
    if marks := [{"item": id, **marks_of(one)} for id, one in listed.items()]:
        connection.execute(_SET_MARKS, marks)


def marks_of(one: NewItem) -> dict[str, object]:
    title = storable(one.entry.title)
    return {"key": one.key, "title": title, "stated_at": one.stated_at, "fingerprint": one.fingerprint}


def redate(connection: Connection, subscription_id: int, after: int, error: int, now: int) -> None:
    """Corrects the items after that number which were dated by a clock that was `error` behind."""
    numbers.lock_catalog(connection)
    theirs = (items.c.subscription_id == subscription_id, items.c.id > after)
    stated, seen = items.c.stated_at, items.c.published_at + error
    right = case((stated.between(1, now), stated), (seen < now, seen), else_=now)
    misdated = (items.c.published_at != stated) | (stated > now)
    connection.execute(update_rows(items).where(*theirs, misdated).values(published_at=right))
    dates = select(items.c.id, items.c.published_at).where(*theirs)
    for batch in batches(connection.execute(dates).all()):
        rows.set_dates(connection, dict(batch))


def _edited(before: Entry, listed: Entry) -> Entry:
    entry = replace(_as_item(listed, before.source), published_at=before.published_at)
    added = (MODEL_SUMMARY, SUMMARY_MODEL, FULL_TEXT)
    kept = {name: before.extras[name] for name in added if name in before.extras}
    return replace(entry, extras=entry.extras | kept, body=before.body if FULL_TEXT in kept else entry.body)


def _loses_text(before: Entry, edited: Entry) -> bool:
    """Whether a post gave way to a notice, a teaser or another text. A file's edits are its owner's own."""
    new, old = wordings(edited, before)
    return before.kind == "entry" and bool(old.pairs) and old.share_in(new) < _PICK_KEEPS


def _as_item(entry: Entry, source: str) -> Entry:
    return replace(without_claims(entry), id="", cursor=None, origin="synced", source=source, selector="")
