"""Each person's mutes. A `Reader` loads them, and every selection and live stream applies them."""

from typing import Literal

from msgspec import Struct
from sqlalchemy import Connection, delete, func, insert, select

from headwater import clock
from headwater.access.grant import Grant
from headwater.catalog import numbers
from headwater.catalog.listing import Listing
from headwater.catalog.reader import Reader, mute_rows, mutes_from
from headwater.catalog.selection import Selection
from headwater.catalog.service import Catalog
from headwater.config.project import Project
from headwater.errors import Forbidden, Invalid, NotFound
from headwater.markup import storable
from headwater.store.database import Database, lock
from headwater.store.tables.reading import mutes
from headwater.timeline.policy import Policy
from headwater.timeline.query import parse_term

MuteKind = Literal["words", "author", "host", "picks"]

MAX_MUTES = 500
MAX_LENGTH = 200
COUNTED_DAYS = 30

_HIDDEN = Selection(muted="only", pending=False)


class NewMute(Struct, frozen=True, forbid_unknown_fields=True):
    kind: MuteKind
    # A word or phrase, an author's name, a host, or the slug of the prompt feed whose picks are muted.
    value: str


class Mute(NewMute, frozen=True):
    id: str
    # How many of the items that arrived in the last 30 days it hides.
    hidden: int


class Muting:
    def __init__(self, db: Database, catalog: Catalog) -> None:
        self._db, self._catalog = db, catalog

    async def add(self, grant: Grant, new: NewMute) -> Mute:
        """Muting the same again gives the same mute."""
        reader = await self._person(grant)
        row = {"project_id": grant.project_id, "user_id": grant.user_id, **_checked(reader.project, new)}

        def store(connection: Connection) -> int:
            lock(connection, f"mutes:{grant.user_id}")
            if existing := connection.scalar(select(mutes.c.id).filter_by(**row)):
                return int(existing)
            own = (
                select(func.count())
                .select_from(mutes)
                .filter_by(user_id=grant.user_id, project_id=grant.project_id)
            )
            if connection.execute(own).scalar_one() >= MAX_MUTES:
                raise Invalid.at("value", f"a person can have at most {MAX_MUTES} mutes.")
            return int(connection.execute(insert(mutes).values(row).returning(mutes.c.id)).scalar_one())

        (mute,) = await self.of(grant, await self._db.write(store))
        return mute

    async def remove(self, grant: Grant, id: str) -> None:
        """What it hid shows again, unread if it was."""
        await self._person(grant)
        removal = delete(mutes).filter_by(
            id=numbers.number_of(id), user_id=grant.user_id, project_id=grant.project_id
        )
        if not await self._db.change(removal):
            raise NotFound("You have no such mute.", field="id")

    async def of(self, grant: Grant, only: int | None = None) -> list[Mute]:
        reader = await self._person(grant)
        await self._catalog.await_index(grant.project_id)
        return await self._db.read(_counted, reader, only)

    async def _person(self, grant: Grant) -> Reader:
        grant.require("feeds:read")
        if grant.run_id or not grant.user_id:
            raise Forbidden("Mutes are a person's, so a run has none.")
        return await self._catalog.readers.of(grant)


def _checked(project: Project, new: NewMute) -> dict[str, object]:
    value = " ".join(storable(new.value).split())
    if len(value) > MAX_LENGTH:
        raise Invalid.at("value", f"at most {MAX_LENGTH} characters.")
    if new.kind == "picks":
        feed = project.feeds.get(value.removeprefix("/"))
        if not (feed and feed.mode):
            raise Invalid.at("value", f"{value!r} is not the slug of a sentence feed.")
        return {"kind": new.kind, "value": feed.slug, "feed_id": feed.id}
    if new.kind == "host":
        hosts = Policy.of(False, [value], ()).blocked_hosts
        if not hosts or " " in hosts[0]:
            raise Invalid.at("value", "give a site such as example.org.")
        value = hosts[0].removeprefix("www.")
    elif not (parse_term(value).parts if new.kind == "words" else value.strip("@")):
        raise Invalid.at("value", "give at least one word.")
    return {"kind": new.kind, "value": value}


def _counted(connection: Connection, reader: Reader, only: int | None) -> list[Mute]:
    floor = numbers.at(connection, clock.now() - COUNTED_DAYS * clock.DAY)
    found = []
    for row in mute_rows(connection, reader.grant, only):
        viewer = Reader(reader.grant, reader.project, mutes_from([row])).viewer
        found.append(
            Mute(row.kind, row.value, str(row.id), Listing(connection, _HIDDEN, viewer, floor=floor).count())
        )
    return found
