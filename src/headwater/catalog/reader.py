"""What one caller may see of an item. Every output gets its entries through a `Reader`.

It applies content policy as it stands now, keeps private addresses out, holds back a mail's remote pictures,
and adds the caller's own state.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from msgspec.structs import force_setattr, replace
from sqlalchemy import Connection, Row, bindparam, exists, select

from headwater import clock
from headwater.access.grant import Grant
from headwater.catalog.conditions import Conditions, is_read, own_clips
from headwater.catalog.enrich.indexer import Indexer
from headwater.catalog.enrich.sanitise import safe_entry
from headwater.catalog.hiding import hide_secrets, without_secrets
from headwater.catalog.numbers import number_of
from headwater.catalog.redaction import redacted
from headwater.catalog.rows import unpacked
from headwater.catalog.selection import NO_MUTES, Mutes, Selection, Viewer
from headwater.config.project import Project
from headwater.config.service import Config
from headwater.config.subscription import sees_addresses
from headwater.errors import NotFound
from headwater.markup.remote import pictures_as_links
from headwater.store.database import Database, batches
from headwater.store.lists import one_of
from headwater.store.tables.catalog import clips, item_entries, items, pending_items, picks
from headwater.store.tables.reading import mutes
from headwater.timeline.entry import PICTURES_HELD, Entry, Pick
from headwater.timeline.policy import NO_POLICY, Policy
from headwater.timeline.query import any_term, matches

_USER = bindparam("user", type_=items.c.id.type)
_OWN_CLIP = (clips.c.item_id == items.c.id, own_clips(_USER))
_LOAD = (
    select(
        items.c.id,
        items.c.project_id,
        items.c.subscription_id,
        items.c.arrived_at,
        items.c.published_at,
        items.c.story,
        is_read(_USER),
        exists().where(*_OWN_CLIP),
        select(clips.c.entry)
        .where(*_OWN_CLIP)
        .order_by(clips.c.user_id.is_(None))
        .limit(1)
        .scalar_subquery(),
        pending_items.c.entry,
        item_entries.c.entry,
    )
    .select_from(items.outerjoin(pending_items).outerjoin(item_entries))
    .where(one_of(items.c.id, "ids"))
)
_PICKS = select(picks).where(one_of(picks.c.item_id, "ids")).order_by(picks.c.id.desc())
_MUTES = select(mutes).filter_by(user_id=_USER, project_id=bindparam("project")).order_by(mutes.c.id)


class Reader:
    def __init__(self, grant: Grant, project: Project, muted: Mutes = NO_MUTES) -> None:
        self.grant = grant
        self.project = project
        self.viewer = Viewer(project.id, grant.user_id or 0, tuple(project.policies.items()), muted)
        self._sees_addresses = sees_addresses(grant)
        # Whether the person has asked for the remote pictures of the mail that they are reading.
        self.wants_pictures = False
        self._selectors: dict[int, str] = {}

    def allows(self, entry: Entry) -> bool:
        """Whether content policy lets it through. `entry.source` is where it first came from."""
        return self.project.policies.get(entry.source, NO_POLICY).allows(entry)

    def mutes(self, entry: Entry) -> bool:
        """For an entry that no selection has tested, such as a live one."""
        muted = self.viewer.mutes
        return not muted.policy.allows(entry) or (bool(muted.words.parts) and matches(muted.words, entry))

    def reads_words(self, selection: Selection) -> bool:
        """Whether an item has to be indexed before the selection can decide on it."""
        return Conditions(selection, self.viewer, sqlite=False).reads_words

    def load(
        self, connection: Connection, ids: Sequence[int], picks_of: Collection[int] = ()
    ) -> dict[int, Entry]:
        """Those of the items that exist and are allowed. One that a feed of `picks_of` picked says why."""
        return {id: entry for id, entry, _ in self.load_with_arrivals(connection, ids, picks_of)}

    def load_with_arrivals(
        self, connection: Connection, ids: Sequence[int], picks_of: Collection[int] = ()
    ) -> Iterator[tuple[int, Entry, int]]:
        """Each item's number, its entry, and the time that it arrived."""
        for batch in batches(ids):
            rows = connection.execute(_LOAD, {"ids": batch, "user": self.viewer.user_id}).all()
            reasons = _picks(connection, batch, picks_of) if picks_of else {}
            for row in rows:
                # The project is compared here, because in the query it tempts SQLite to scan the project.
                if row[1] == self.project.id and (entry := self._entry(connection, row, reasons.get(row[0]))):
                    yield row[0], entry, row[3]

    def load_one(self, connection: Connection, id: str | int) -> Entry:
        for entry in self.load(connection, [number_of(id)]).values():
            return entry
        raise no_such_item(id)

    def without_addresses(self, text: str) -> str:
        """For text that may quote any subscription's entries."""
        return without_secrets(text, self.all_secrets)

    def _entry(
        self, connection: Connection, row: Row[*tuple[Any, ...]], pick: Row[*tuple[Any, ...]] | None
    ) -> Entry | None:
        id, _, subscription_id, _, published_at, story, read, clipped, as_clipped, raw, stored = row
        entry = unpacked(as_clipped or raw or stored)
        if as_clipped:
            # A page is sorted by the item's date, which an imported star or an older clip may not have.
            force_setattr(entry, "published_at", clock.from_micros(published_at))
        elif raw:
            entry = safe_entry(entry)
        subscription = self.project.subscriptions.get(subscription_id)
        # A subscription that is newer than this configuration may have secrets that are not known here.
        if subscription is None or (self.viewer.policies and not self.allows(entry)):
            return None
        if entry.origin == "minted":
            entry = redacted(connection, self.project, entry)
        elif entry.kind == "email" and not (
            self.wants_pictures or self.project.shows_remote_pictures(entry.source)
        ):
            entry = _without_remote_pictures(entry)
        # The entry was made just above, and setting its fields costs a tenth of replacing it.
        force_setattr(entry, "id", str(id))
        force_setattr(entry, "read", read)
        force_setattr(entry, "clipped", clipped)
        force_setattr(entry, "story", story and str(story))
        if (selector := self._selectors.get(subscription_id)) is None:
            selector = "" if subscription.erased else subscription.selector_for(self.grant)
            self._selectors[subscription_id] = selector
        force_setattr(entry, "selector", selector)
        if subscription.kind != "catalog":
            force_setattr(entry, "subscription", str(subscription_id))
            force_setattr(entry, "stream_title", subscription.title)
        if pick:
            made_by = {} if entry.feed else {"feed": pick.feed, "run": pick.run}
            entry = replace(entry, pick=Pick(pick.feed, pick.reason, pick.score), **made_by)
        secrets = () if self._sees_addresses else self.project.secrets_in(subscription_id)
        return hide_secrets(entry, secrets) if secrets else entry

    @property
    def all_secrets(self) -> Collection[str]:
        return () if self._sees_addresses else self.project.all_secrets


class Readers:
    def __init__(self, db: Database, config: Config, indexer: Indexer) -> None:
        self._db = db
        self._config = config
        self._indexer = indexer
        # Any change of a mute makes a new configuration, so one reading lasts as long as that does.
        self._mutes: WeakKeyDictionary[Project, dict[int | None, Mutes]] = WeakKeyDictionary()

    async def of(self, grant: Grant, only_mute: int | None = None) -> Reader:
        project = await self._config.of(grant.project_id)
        await self._indexer.follow_policy(project)
        # What a run finds is for everyone, so its owner's mutes play no part.
        if not project.has_mutes or grant.run_id or grant.feed_id:
            return Reader(grant, project)
        if only_mute is not None:
            return Reader(grant, project, mutes_from(await self._db.read(mute_rows, grant, only_mute)))
        known = self._mutes.setdefault(project, {})
        if grant.user_id not in known:
            known[grant.user_id] = mutes_from(await self._db.read(mute_rows, grant))
        return Reader(grant, project, known[grant.user_id])


def no_such_item(item_id: str | int) -> NotFound:
    return NotFound(f"There is no item {str(item_id)[:40]!r} in this project.")


def _without_remote_pictures(mail: Entry) -> Entry:
    if not mail.body or (body := pictures_as_links(mail.body)) == mail.body:
        return mail
    return replace(mail, body=body, extras=mail.extras | {PICTURES_HELD: True})


def _picks(
    connection: Connection, ids: Sequence[int], feed_ids: Collection[int]
) -> dict[int, Row[*tuple[Any, ...]]]:
    rows = connection.execute(_PICKS, {"ids": ids}).all()
    return {row.item_id: row for row in rows if row.feed_id in feed_ids}


def mute_rows(
    connection: Connection, grant: Grant, only: int | None = None
) -> Sequence[Row[*tuple[Any, ...]]]:
    rows = connection.execute(_MUTES, {"user": grant.user_id, "project": grant.project_id}).all()
    return [row for row in rows if only in (None, row.id)]


def mutes_from(rows: Sequence[Row[*tuple[Any, ...]]]) -> Mutes:
    def values(kind: str) -> list[str]:
        return [row.value for row in rows if row.kind == kind]

    return Mutes(
        any_term(values("words")),
        Policy.of(False, values("host"), values("author")),
        tuple(row.feed_id for row in rows if row.kind == "picks"),
    )
