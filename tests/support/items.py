"""Items put straight into the catalog, as a sync would."""

from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from headwater.catalog import synced
from headwater.config.feed import Definition
from headwater.timeline.entry import Entry, Stream

START = datetime(2026, 3, 1, 12, tzinfo=UTC)


def entry(name, minute=0, **fields):
    defaults = {"id": name, "title": name, "url": f"https://news.example/{name.replace(' ', '-')}"}
    return Entry(published_at=START + timedelta(minutes=minute), **defaults | fields)


def titles(entries):
    return [each.title for each in entries]


def address(n):
    # Nothing listens on port 1, should anything poll it.
    return Stream("rss", f"http://127.0.0.1:1/{n}.xml")


async def add_streams(app, grant, count=1):
    streams = [address(n) for n in range(count)]
    known = await app.sync.register(
        grant.project_id, streams, {s: f"Paper {n}" for n, s in enumerate(streams)}
    )
    return [known[stream].id for stream in streams]


async def store(app, grant, stream_id, *entries):
    """Returns the new items' ids."""
    rows = [(each.id, "", each) for each in entries]
    return [str(n) for n in await app.db.write(synced.insert, grant.project_id, stream_id, "rss", rows)]


async def prompt_feed(app, grant, slug="buy"):
    """The feed, and the grant of a run of it."""
    feed = await app.feeds.put(grant, slug, Definition(prompt="Things worth buying"))
    return feed, replace(grant, actor=f"feed:{slug}", feed_id=feed.id, run_id=f"run-{feed.id}")


async def other_project(app, grant, name="other"):
    await app.access.projects.create(grant, name)
    return await app.access.grants.operator(name)
