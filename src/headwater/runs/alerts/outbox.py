"""Delivering messages. Each is a row until its service has taken it, so an outage loses none."""

import asyncio
from collections.abc import Collection
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection, delete, or_, select, update

from headwater import clock
from headwater.access.grant import Grant
from headwater.access.granting import READ_SCOPES
from headwater.access.service import Access
from headwater.catalog.reader import Readers
from headwater.config.feed import Feed
from headwater.errors import Forbidden, HeadwaterError, Unavailable
from headwater.feeds.service import Feeds
from headwater.jobs.service import Jobs
from headwater.json_text import to_json
from headwater.markup import plain_text
from headwater.net.client import Http
from headwater.runs.alerts.channels import Channels
from headwater.runs.alerts.message import Gone, Message
from headwater.runs.alerts.sending import send
from headwater.settings import Settings
from headwater.store.database import Database, upsert
from headwater.store.tables.alerts import outbox
from headwater.timeline.entry import Entry

# When a job has used these up, `enqueue_due` asks for another.
RETRY_WAITS = (2, 10, 30, 60, 120, 120, 120)
# A run makes these tries itself, since there may be no server to make later ones.
DIGEST_RETRY_WAITS = (1.0, 4.0)
REFUSAL_PAUSE_SECONDS = 3600
# The kind of the job that delivers one message.
DELIVERY = "delivery"


class DeliveryFailure(msgspec.Struct, frozen=True):
    message: str
    at: datetime


class Outbox:
    def __init__(
        self,
        settings: Settings,
        db: Database,
        access: Access,
        feeds: Feeds,
        readers: Readers,
        channels: Channels,
        http: Http,
        jobs: Jobs,
    ) -> None:
        self._public_url = settings.public_url
        self._db = db
        self._grants = access.grants
        self._feeds = feeds
        self._readers = readers
        self._channels = channels
        self._http = http
        self._jobs = jobs

    async def grant_for(self, feed: Feed) -> Grant:
        """Alerts read as the feed's owner, but see no address and heed no personal mute."""
        owner = await self._grants.for_owner(feed.project_id, feed.owner)
        owner.require("feeds:read")
        return owner.narrowed(READ_SCOPES, feed_id=feed.id)

    def message(self, feed: Feed, id: str, **content: Any) -> Message:
        link = self._public_url and f"{self._public_url.rstrip('/')}/{feed.slug}"
        return Message(**{"id": id, "feed": feed.slug, "title": feed.title, "link": link, **content})

    async def send_digest(self, feed: Feed, digest: dict[str, Any]) -> str:
        """What to add to the run's outcome. The digest is in the inbox, so a failure here ends nothing."""
        text = "\n".join(filter(None, map(plain_text, digest["html"].splitlines())))
        message = self.message(feed, digest["run"], title=digest["title"], text=text, digest=digest)
        waits = iter(DIGEST_RETRY_WAITS)
        while True:
            try:
                await self._send(feed, message)
                return f" Sent it to the webhook {feed.definition.webhook}."
            except HeadwaterError as error:
                passing = isinstance(error, Unavailable) and not error.retry_after
                if not passing or (wait := next(waits, None)) is None:
                    await self._db.write(add, feed, message, error)
                    return f" The webhook {feed.definition.webhook} failed: {error.message}"
            await asyncio.sleep(wait)

    def enqueue(self, feed: Feed, id: str) -> None:
        """A channel gets one message at a time, so that one wait for its rate limit holds them all."""
        self._jobs.enqueue(DELIVERY, id, partition=f"{feed.project_id} {feed.definition.webhook}")

    async def enqueue_due(self) -> None:
        now = clock.now()
        # A failure in the future was noted by a clock that was ahead.
        due = or_(outbox.c.due_at <= now, outbox.c.failed_at > now, outbox.c.error.is_(None))
        query = select(outbox.c.id, outbox.c.feed_id, outbox.c.failed_at, due.label("due"))
        for row in await self._db.rows(query):
            feed = await self._feeds.by_id(row.feed_id)
            # Saving the feed may have chosen another channel, or given it an owner again.
            if feed and (row.due or feed.updated_at > row.failed_at):
                self.enqueue(feed, row.id)

    async def deliver(self, id: str) -> Feed | None:
        """The feed whose message has gone out. None if the message or its feed is no longer there."""
        this = outbox.c.id == id
        row = await self._db.first_row(select(outbox).where(this))
        if row is None or (feed := await self._feeds.by_id(row.feed_id)) is None:
            return None
        try:
            if feed.definition.webhook:
                await self._send(feed, msgspec.json.decode(row.message, type=Message))
        except HeadwaterError as error:
            await self._db.change(update(outbox).where(this).values(_failure(error)))
            raise
        # Until the row is gone the message would be sent again, so this waits out a database outage.
        while True:
            try:
                await self._db.change(delete(outbox).where(this))
                return feed
            except Unavailable as error:
                await asyncio.sleep(error.retry_after or 1)

    async def failure(self, grant: Grant, feed: Feed) -> DeliveryFailure | None:
        """Why the feed's messages wait. It may name the channel's host, so a reader is not told."""
        if not (feed.definition.webhook and grant.allows("feeds:write")):
            return None
        try:
            await self.grant_for(feed)
        except Forbidden as error:
            return DeliveryFailure(error.message, clock.from_micros(clock.now()))
        query = select(outbox.c.error, outbox.c.failed_at).where(
            outbox.c.feed_id == feed.id, outbox.c.error.is_not(None)
        )
        query = query.order_by(outbox.c.failed_at.desc()).limit(1)
        row = await self._db.first_row(query)
        return DeliveryFailure(row.error, clock.from_micros(row.failed_at)) if row else None

    async def retry(self, grant: Grant, channel: str) -> None:
        """Makes what waits for this channel due now."""
        waiting = outbox.c.feed_id.in_(await self._feed_ids(grant, channel))
        await self._db.change(update(outbox).where(waiting).values(due_at=0))
        await self.enqueue_due()

    async def discard(self, grant: Grant, channel: str) -> None:
        failed = outbox.c.feed_id.in_(await self._feed_ids(grant, channel)) & outbox.c.error.is_not(None)
        await self._db.change(delete(outbox).where(failed))

    async def _feed_ids(self, grant: Grant, channel: str) -> Collection[int]:
        grant.require("admin")
        return [feed.id for feed in await self._feeds.list(grant) if feed.definition.webhook == channel]

    async def _send(self, feed: Feed, message: Message) -> None:
        grant = await self.grant_for(feed)
        # A message can wait for long, and content policy holds as it stands when the message goes out.
        reader = await self._readers.of(grant)
        allowed = [
            one
            for one in message.headlines
            if reader.allows(msgspec.convert(msgspec.to_builtins(one), Entry))
        ]
        if allowed or not message.headlines:
            destination = await self._channels.destination(grant, str(feed.definition.webhook))
            await send(self._http, destination, replace(message, headlines=allowed))


def is_waiting(connection: Connection, feed: Feed) -> bool:
    return connection.scalar(select(outbox.c.id).filter_by(feed_id=feed.id).limit(1)) is not None


def add(connection: Connection, feed: Feed, message: Message, error: HeadwaterError | None = None) -> None:
    values = {"id": message.id, "feed_id": feed.id, "message": to_json(message), "created_at": clock.now()}
    failure = _failure(error) if error else {}
    connection.execute(upsert(connection, outbox).values(values | failure).on_conflict_do_nothing())


def _failure(error: HeadwaterError) -> dict[str, object]:
    now = clock.now()
    pause = (error.retry_after or 0) if isinstance(error, Unavailable) else REFUSAL_PAUSE_SECONDS
    due_at = None if isinstance(error, Gone) else now + int(pause * clock.SECOND)
    return {"error": error.message, "failed_at": now, "due_at": due_at}
