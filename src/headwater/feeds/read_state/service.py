"""Marking items read and unread, and counting what is left. Whoever may read a feed has this state."""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection, delete, insert, select, union

from headwater import clock
from headwater.access.grant import Grant
from headwater.catalog.conditions import are_twins
from headwater.catalog.listing import Listing
from headwater.catalog.numbers import number_of
from headwater.catalog.reader import Reader, no_such_item
from headwater.catalog.selection import Part, Selection
from headwater.catalog.service import Catalog
from headwater.errors import Forbidden, Invalid, NotFound
from headwater.feeds.paging.request import View
from headwater.feeds.read_state import marks
from headwater.feeds.read_state.counts import Unread, count_unread
from headwater.feeds.read_state.marks import ReadMark
from headwater.feeds.views import Resolved, Views
from headwater.markup import storable
from headwater.store.database import Database
from headwater.store.lists import one_of
from headwater.store.tables.catalog import items
from headwater.store.tables.reading import read_undos
from headwater.timeline.filter import Moment
from headwater.timeline.position import BEFORE_ALL, Scroll

MAX_ITEMS = 10_000

_TWIN = items.alias("twin")
_NAMED = one_of(items.c.id, "ids")
_HAVING_TWINS = select(items.c.id).where(items.c.has_twin)
_ANY_TWIN = _HAVING_TWINS.where(one_of(items.c.subscription_id, "ids")).limit(1)
_WITH_TWINS = union(
    select(items.c.id, items.c.subscription_id).where(_NAMED),
    select(_TWIN.c.id, _TWIN.c.subscription_id).where(_NAMED, items.c.has_twin, are_twins(items, _TWIN)),
)


class Marked(Struct, frozen=True):
    """Of marking a whole view: how many unread entries it had, and what undoes it."""

    count: int
    undo: str | None = None


class _Before(Struct, frozen=True):
    ceiling: int
    states: dict[int, ReadMark]
    positions: dict[int, int]


class ReadState:
    def __init__(self, db: Database, catalog: Catalog, views: Views) -> None:
        self._db, self._catalog, self._views = db, catalog, views

    async def unread(self, grant: Grant, *, exact: bool = False) -> Unread:
        """Until an item is indexed, it counts for every filter. `exact` waits a few seconds for that."""
        grant.require("feeds:read")
        if exact:
            await self._catalog.await_index(grant.project_id)
        return await self._db.read(count_unread, await self._catalog.readers.of(grant))

    async def live_positions(self, grant: Grant) -> dict[int, int]:
        """For each live subscription, the time up to which the person has read it."""
        return await self._db.read(marks.positions, grant.user_id or 0)

    async def mark(
        self, grant: Grant, ids: Sequence[str | int], read: bool = True, *, strict: bool = True
    ) -> None:
        """Each item's twins go with it. Unless `strict`, an id that names no item is passed over."""
        if len(ids) > MAX_ITEMS:
            raise Invalid(f"items: at most {MAX_ITEMS:,} at once.", field="items")
        await self._db.write(_mark_items, await self._person(grant), ids, read, strict, flush=False)

    async def mark_view(
        self, grant: Grant, view: View, cursor: str | None, *, inputs: bool = False
    ) -> Marked:
        """Marks all that had arrived when the cursor's page was made or, without a cursor, by now."""
        await self._person(grant)
        resolved = await self._views.resolve(grant, view, inputs=inputs)
        if cursor is None:
            scroll = Scroll("NEWER", clock.now(), ceiling=await self._catalog.latest())
        else:
            scroll = self._views.scroll(resolved, cursor, None)
        positions = dict(_positions_seen(resolved, scroll))
        return await self.mark_selection(grant, resolved.selection, scroll.ceiling, scroll.start, positions)

    async def mark_selection(
        self,
        grant: Grant,
        selection: Selection,
        ceiling: int,
        start: int | None = None,
        positions: Mapping[int, int] | None = None,
    ) -> Marked:
        """What is muted, and twins in any feed, are marked too. `positions` are the live ones'."""
        reader = await self._person(grant)
        if not _whole_subscriptions(selection):
            await self._catalog.await_index(grant.project_id)
        return await self._db.write(_mark_selection, reader, selection, ceiling, start, positions or {})

    async def move_position(self, grant: Grant, subscription: str, moment: Moment) -> Marked:
        """In a live subscription, all up to that moment is read. A position never moves back."""
        one = (await self._person(grant)).project.subscription(subscription)
        now = clock.now()
        # An entry with a wrong date must not hide all that comes until then.
        return await self.mark_selection(
            grant, Selection(parts=()), 0, None, {one.id: min(moment.at(now), now)}
        )

    async def undo(self, grant: Grant, token: str) -> None:
        """Takes back the person's last marking of a view. What has arrived since stays as it is."""
        await self._db.write(_undo, await self._person(grant), token)

    async def _person(self, grant: Grant) -> Reader:
        grant.require("feeds:read")
        if grant.run_id or not grant.user_id:
            raise Forbidden("Read state is a person's, so a run cannot change it.")
        return await self._catalog.readers.of(grant)


def _mark_items(
    connection: Connection, reader: Reader, ids: Sequence[str | int], read: bool, strict: bool
) -> None:
    numbers = list(map(number_of, ids))
    rows = _with_twins(connection, numbers)
    own = {
        id: subscription_id for id, subscription_id in rows if subscription_id in reader.project.subscriptions
    }
    for id, number in zip(ids, numbers, strict=True):
        if strict and number not in own:
            raise no_such_item(id)
    chosen = _by_subscription(own.items())
    before = marks.load(connection, reader.viewer.user_id, chosen)
    after = {id: before[id].with_items(chosen[id], read) for id in chosen}
    marks.save(connection, reader.viewer.user_id, before, after)


def _with_twins(connection: Connection, ids: Sequence[int]) -> Sequence[Sequence[int]]:
    """The id and the subscription of each of these items, and of each of their twins."""
    return connection.execute(_WITH_TWINS, {"ids": ids}).all()


def _mark_selection(
    connection: Connection,
    reader: Reader,
    selection: Selection,
    ceiling: int,
    start: int | None,
    positions: Mapping[int, int],
) -> Marked:
    user_id = reader.viewer.user_id

    def listing(selection: Selection) -> Listing:
        return Listing(connection, selection, reader.viewer, ceiling=ceiling, start=start)

    unread = replace(selection, unread=True, pending=False)
    count = listing(unread).count()
    whole = _whole_subscriptions(selection) & reader.project.subscriptions.keys()
    hidden_too = listing(
        replace(unread, once=False, muted="show" if selection.muted == "hide" else selection.muted)
    )
    # Finding the twins is most of the work, and is not needed if all of them are marked anyway.
    has_other_twins = connection.scalar(_ANY_TWIN, {"ids": list(reader.project.subscriptions.keys() - whole)})
    twins = _with_twins(
        connection, [id for (id,) in hidden_too.run(_HAVING_TWINS)] if has_other_twins else []
    )
    rows = [(id, owner) for id, owner in twins if id <= ceiling and owner not in whole]
    chosen = _by_subscription(
        chain(rows, () if whole else hidden_too.rows(items.c.id, items.c.subscription_id))
    )
    before = marks.load(connection, user_id, whole | chosen.keys())
    after = {
        id: state.read_through(ceiling) if id in whole else state.with_items(chosen[id], True)
        for id, state in before.items()
    }
    marks.save(connection, user_id, before, after)
    read_up_to = marks.positions(connection, user_id)
    moved = {id: time for id, time in positions.items() if time > read_up_to.get(id, 0)}
    marks.set_positions(connection, user_id, moved)
    if not (count or moved):
        # A second click must leave the first one's undo as it is.
        return Marked(0)
    token, whose = secrets.token_hex(8), {"user_id": user_id, "project_id": reader.project.id}
    undone = msgspec.json.encode(_Before(ceiling, before, {id: read_up_to.get(id, 0) for id in moved}))
    connection.execute(delete(read_undos).filter_by(**whose))
    connection.execute(insert(read_undos).values(token=token, before=undone.decode(), **whose))
    return Marked(count, token)


def _undo(connection: Connection, reader: Reader, token: str) -> None:
    user_id, known = reader.viewer.user_id, reader.project.subscriptions
    taking = delete(read_undos).filter_by(
        user_id=user_id, project_id=reader.project.id, token=storable(token)
    )
    if (text := connection.scalar(taking.returning(read_undos.c.before))) is None:
        raise NotFound("This was undone already, or something else was marked since.", field="undo")
    undone = msgspec.json.decode(text, type=_Before)
    now = marks.load(connection, user_id, undone.states.keys() & known.keys())
    # An item may have been deleted since, and its exception with it.
    odd = [id for old in undone.states.values() for id in old.exceptions]
    remaining = set(connection.scalars(select(items.c.id).where(_NAMED), {"ids": odd}).all())
    arrived = select(items.c.id, items.c.subscription_id).where(items.c.id > undone.ceiling)
    arrivals, after = _by_subscription(connection.execute(arrived).all()), {}
    for id, state in now.items():
        old, later = undone.states[id], arrivals.get(id, set())
        read = {item for item in later if (item <= state.mark) != (item in state.exceptions)}
        restored = ReadMark(old.mark, old.exceptions & remaining)
        after[id] = restored.with_items(read, True).with_items(later - read, False)
    marks.save(connection, user_id, now, after)
    marks.set_positions(
        connection, user_id, {id: time for id, time in undone.positions.items() if id in known}
    )


def _whole_subscriptions(selection: Selection) -> set[int]:
    """If it is just some subscriptions, their ids: then moving their marks is all that there is to do."""
    ids = {id for part in selection.parts for id in part.subscriptions}
    plain = Selection(parts=selection.parts, once=selection.once, unread=selection.unread)
    is_plain = selection == plain and all(
        part == Part(subscriptions=part.subscriptions) for part in selection.parts
    )
    return ids if is_plain else set()


def _positions_seen(resolved: Resolved, scroll: Scroll) -> Iterable[tuple[int, int]]:
    """For each live subscription, the time of the newest entry that the scroll met."""
    for subscription, _ in resolved.contents.live.values() if resolved.saved else ():
        position = scroll.positions.get(subscription.id)
        pin = position and position.pin
        if position is None and subscription.created_at <= scroll.start:
            yield subscription.id, scroll.start
        # A stream that never answered is pinned by the clock alone, and none of it was seen.
        elif pin and pin.cursor and pin.time != BEFORE_ALL:
            yield subscription.id, pin.time


def _by_subscription(rows: Iterable[Sequence[int]]) -> dict[int, set[int]]:
    chosen = defaultdict(set)
    for id, subscription_id in rows:
        chosen[subscription_id].add(id)
    return chosen
