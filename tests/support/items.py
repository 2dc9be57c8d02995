"""Items put straight into the catalog, as a sync would."""

from datetime import UTC, datetime, timedelta

from msgspec.structs import replace
from sqlalchemy import func, select, update

from headwater import clock
from headwater.catalog import changes
from headwater.catalog.rows import NewItem, unpacked
from headwater.config.feed import Definition
from headwater.store.tables import metadata
from headwater.store.tables.catalog import items
from headwater.store.tables.subscriptions import polls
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
    """Subscriptions that no feed holds. Returns their ids."""
    titles = {address(n): f"Paper {n}" for n in range(count)}
    return [one.id for one in await app.subscriptions.registry.register(grant, list(titles), titles=titles)]


async def follow_streams(app, grant, count=1):
    """Subscriptions in `/all` that count as just polled, so that no page waits. Returns their ids."""
    ids = await add_streams(app, grant, count)
    await app.subscriptions.add_to_feeds(grant, {"all": ids}, {}, fetch=False)
    polled = update(polls).values(synced_at=clock.now(), due_at=clock.now() + 1000 * clock.DAY)
    await app.db.write(lambda connection: connection.execute(polled).rowcount)
    return ids


async def synced(app, grant):
    """The project's stored subscriptions, by stream."""
    known = (await app.config.of(grant.project_id)).subscriptions.values()
    return {one.stream: one for one in known if one.stored}


def block(app, **fields):
    """Gives the source `rss` a content policy, such as `blockedAuthors="spam"`."""
    text = "protocol: rss\nallowPrivateHosts: 127.0.0.1\n" + "".join(f"{k}: {v}\n" for k, v in fields.items())
    (app.settings.home / "sources" / "rss.yaml").write_text(text)


async def store(app, grant, subscription_id, *entries):
    """Returns the new items' ids."""
    new = [NewItem(each, each.id) for each in entries]
    return list(map(str, await app.db.write(changes.insert, grant.project_id, subscription_id, "rss", new)))


async def tell_one_story(app, grant, *titles):
    """Makes the items with these titles a story, whatever they say."""
    await app.catalog.await_index(grant.project_id)
    told = items.c.title.in_(titles)
    first = await app.db.read(lambda connection: connection.scalar(select(func.min(items.c.id)).where(told)))
    telling = update(items).where(told).values(story=first)
    await app.db.write(lambda connection: connection.execute(telling).rowcount)


async def prompt_feed(app, grant, slug="buy"):
    """The feed, and the grant of a run of it."""
    feed = await app.feeds.put(grant, slug, Definition(prompt="Things worth buying"))
    return feed, replace(grant, actor=f"feed:{slug}", feed_id=feed.id, run_id=f"run-{feed.id}")


async def other_project(app, grant, name="other"):
    await app.access.projects.create(grant, name)
    other = await app.access.grants.operator(name)
    await app.config.of(other.project_id)
    return other


def stored_text(app):
    with app.db.reading() as connection:
        rows = [row for table in metadata.tables.values() for row in connection.execute(table.select())]
    return repr([(row, unpacked(row.entry) if getattr(row, "entry", None) else "") for row in rows])
