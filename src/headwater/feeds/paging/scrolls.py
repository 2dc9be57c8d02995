"""What a person's scroll needs beyond its pages: its start again, its stories, and what is new to it."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection, bindparam, select

from headwater import clock
from headwater.access.grant import Grant
from headwater.catalog.chunks import from_the_oldest
from headwater.catalog.listing import Listing
from headwater.errors import HeadwaterError
from headwater.feeds.paging.plan import STORED_LANE
from headwater.feeds.paging.request import PageRequest
from headwater.feeds.views import Views
from headwater.store.database import Database, upsert
from headwater.store.tables.reading import last_visits
from headwater.timeline.entry import Entry
from headwater.timeline.position import BEFORE_ALL, LanePosition, Pin, PinSearch, Scroll

_LAST_VISIT = select(last_visits.c.number).where(
    last_visits.c.user_id == bindparam("user"), last_visits.c.feed_id == bindparam("feed")
)


class StoryMember(NamedTuple):
    """An item of a story. Members sort as a page does."""

    published_at: int
    id: int
    subscription_id: int


class Visit(NamedTuple):
    feed_id: int
    # The last arrival number now, and at the visit before.
    number: int
    before: int | None
    # How many unread entries arrived between the two, and the cursor from which `NEWER` gives them.
    new: int = 0
    cursor: str | None = None


class Scrolls:
    """Each method takes the request of a page, and that page's `newer_cursor`."""

    def __init__(self, db: Database, views: Views) -> None:
        self._db, self._views = db, views

    async def restart(self, grant: Grant, request: PageRequest, newer: str) -> str:
        """A cursor for the scroll's first page, without what has arrived since."""
        view = await self._views.resolve(grant, request)
        old = self._views.scroll(view, newer, "NEWER")
        if request.order == "oldest":
            positions = {STORED_LANE: LanePosition(Pin(cursor=from_the_oldest(old.ceiling), forward=True))}
            scroll = Scroll("NEWER", old.start, old.since, positions, ceiling=old.ceiling, oldest=True)
        else:
            positions = {key: _at_pin(one.pin) for key, one in old.positions.items() if one.pin}
            positions[STORED_LANE] = LanePosition(_arrival_pin(old.ceiling), cursor=str(old.ceiling))
            scroll = Scroll("OLDER", old.start, old.since, positions, ceiling=old.ceiling)
        return self._views.cursor(view, replace(scroll, copies=old.copies))

    async def stories(
        self, grant: Grant, request: PageRequest, newer: str, entries: Sequence[Entry]
    ) -> dict[str, list[StoryMember]]:
        """The stories of these entries, each with all that the scroll holds of it, in the scroll's order."""
        if not (told := [entry for entry in entries if entry.story]):
            return {}
        view = await self._views.resolve(grant, request)
        scroll = self._views.scroll(view, newer, "NEWER")
        selection = replace(view.selection, unread=request.unread, pending=False)

        def read(connection: Connection) -> Sequence[Sequence[int]]:
            listing = Listing(
                connection, selection, view.reader.viewer, ceiling=scroll.ceiling, start=scroll.start
            )
            return listing.in_stories([int(entry.story or 0) for entry in told])

        members: defaultdict[str, dict[int, StoryMember]] = defaultdict(dict)
        # An entry of the page stays in its story, even if it was read a moment ago.
        for entry in told:
            own = StoryMember(
                clock.to_micros(entry.published_at), int(entry.id), int(entry.subscription or 0)
            )
            members[entry.story or ""][own.id] = own
        for story, published_at, id, subscription_id in await self._db.read(read):
            members[str(story)][id] = StoryMember(published_at, id, subscription_id)
        newest = request.order == "newest"
        return {story: sorted(found.values(), reverse=newest) for story, found in members.items()}

    async def visit(self, grant: Grant, request: PageRequest, newer: str) -> Visit:
        """What is new in a saved feed since the person's last visit. `remember` makes this the last."""
        view = await self._views.resolve(grant, request)
        scroll = self._views.scroll(view, newer, "NEWER")
        feed_id = view.reader.project.feed(request.feed or "").id

        def read(connection: Connection) -> Visit:
            before = connection.scalar(_LAST_VISIT, {"user": grant.user_id, "feed": feed_id})
            if not before or before >= scroll.ceiling:
                return Visit(feed_id, scroll.ceiling, before)
            unread, viewer = replace(view.selection, unread=True), view.reader.viewer
            new = Listing(connection, unread, viewer, floor=before, ceiling=scroll.ceiling).count()
            positions = {STORED_LANE: LanePosition(_arrival_pin(before))}
            since = Scroll("NEWER", scroll.start, scroll.since, positions, ceiling=before)
            return Visit(feed_id, scroll.ceiling, before, new, self._views.cursor(view, since))

        return await self._db.read(read)

    async def remember(self, grant: Grant, visit: Visit) -> None:
        def write(connection: Connection) -> None:
            row = {"user_id": grant.user_id, "feed_id": visit.feed_id, "number": visit.number}
            # No page waits for this, so the write of an earlier visit may come last.
            adding = upsert(connection, last_visits).on_conflict_do_update(
                index_elements=last_visits.primary_key,
                set_={"number": visit.number},
                where=last_visits.c.number < visit.number,
            )
            connection.execute(adding, row)

        if grant.user_id and visit.number != visit.before:
            # Reading goes on while the database takes no writes.
            with suppress(HeadwaterError):
                await self._db.write(write, flush=False)


def _arrival_pin(number: int) -> Pin:
    return Pin(cursor=str(number), forward=True)


def _at_pin(pin: Pin) -> LanePosition:
    """A live lane that has yet to find its pin. One that was empty stays so."""
    return LanePosition(pin, search=PinSearch.BY_ID, done=pin.time == BEFORE_ALL)
