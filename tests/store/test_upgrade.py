"""A lived-in home that release 0.1.0 made goes on as it was. See `homes/make_0001_lived_in.py`."""

import asyncio
from base64 import b64encode
from contextlib import closing
from datetime import datetime

import pytest
from sqlalchemy import func, select, update

from headwater import clock
from headwater.app import open_app
from headwater.catalog.listing import Listing
from headwater.feeds.paging.request import PageRequest
from headwater.feeds.search import Wanted
from headwater.runs.sift import records
from headwater.store.database import Database, database_url
from headwater.store.tables.catalog import items
from headwater.store.tables.subscriptions import subscriptions
from headwater.timeline.policy import host_name
from tests.store.old_homes import facts_of, lay_out
from tests.support.items import block
from tests.support.ode_source import OdeSource
from tests.support.publisher import Publisher
from tests.support.runs import run_to_end

FACTS = facts_of("0001-lived-in")


@pytest.fixture
def starts_migrated():
    return False


@pytest.fixture
async def app(settings, serve, advance):
    lay_out("0001-lived-in", settings)
    advance((FACTS["now"] - clock.now()) / clock.SECOND)
    wire = (await OdeSource().start(serve)).install(settings)
    for entry in FACTS["live"]:
        wire.add("wire", entry["id"], datetime.fromisoformat(entry["publishedAt"]), title=entry["title"])
    async with open_app(settings) as opened:
        opened.site = site = await Publisher().start(serve)
        site.routes = dict(FACTS["routes"])
        # The home's addresses name a port that was free on the day it was made.
        moved = {
            name: func.replace(
                subscriptions.c[name], *(base.partition("//")[2] for base in (FACTS["site"], site.base))
            )
            for name in ("selector", "moved_to")
        }
        await opened.db.write(
            lambda connection: connection.execute(update(subscriptions).values(moved)).rowcount
        )
        yield opened


async def entries(app, grant, slug, **request):
    return (await app.pager.page(grant, PageRequest(feed=slug, page_size=200, **request))).items


async def titles(app, grant, slug, **request):
    return [entry.title for entry in await entries(app, grant, slug, **request)]


async def test_each_feed_shows_what_it_showed_also_after_the_next_poll(app, grant):
    work = await app.access.grants.operator("work")
    grants, expected = {"default": grant, "work": work}, dict(FACTS["shown"])
    expected["work/all-picks"] = expected.pop("work/all")

    # Of two items with one link, a feed now shows the first to arrive, where it showed the later dated.
    for name, later, first in (
        ("default/all", ["11", "Lava closes a road"], ["2", "Lava on the road"]),
        ("work/best", ["30", "Lava closes a road"], ["21", "Lava on the road"]),
        ("default/members", ["14", "For members"], ["12", "For members"]),
    ):
        expected[name] = [first if one == later else one for one in expected[name]]

    async def shown():
        found = {}
        for name in expected:
            project, slug = name.split("/")
            found[name] = [[entry.id, entry.title] for entry in await entries(app, grants[project], slug)]
        return found

    async def stored():
        return await app.db.read(lambda connection: set(connection.scalars(select(items.c.id))))

    assert await shown() == expected
    before, project = await stored(), await app.config.of(grant.project_id)
    assert await app.sync.refresh(grant, project.subscriptions) == {}
    assert await stored() == before and await shown() == expected
    logins = {request["headers"].get("Authorization") for request in app.site.requests}
    passwords = ("open/sesame", "other-sesame", "third-sesame")
    assert logins == {None, *(f"Basic {b64encode(f'ann@home:{one}'.encode()).decode()}" for one in passwords)}
    (unwashed,) = (await app.search.find(grant, Wanted(q="soap"))).items
    assert "script" not in unwashed.body

    assert project.feed("found").definition.includes == ("all",)
    # The plain feed of the same stream has a filter, which the prompt feed never had.
    assert project.feed("of-paper").definition.includes == ()
    assert [one.title for one in project.subscriptions.values() if one.unfollowed_at] == ["The left"]
    assert set(await titles(app, work, "all")) >= {"Harbour day 1", "Ferry sails"}
    assert (await app.feeds.get(work, "all-picks")).definition.includes == ("news",)
    verdicts = (await app.verdicts.list(grant, project.feed("found"), True, 20)).verdicts
    assert {one.item_id for one in verdicts} == {id for id, _ in expected["default/found"]}
    assert [one.title for one in verdicts if one.wanted] == ["Bakery opens"]
    assert await app.catalog.inbox.count(grant) == 3


async def test_what_sift_judged_is_not_new_again_and_its_corrections_still_count(app, grant):
    feed = await app.feeds.get(grant, "found")

    async def verdicts():
        listing = await app.verdicts.list(grant, feed, None, 200)
        return {(one.id, one.title, one.score, one.picked, one.wanted, one.why) for one in listing.verdicts}

    before = await verdicts()
    assert (await run_to_end(app, grant, "found", app.sift.run)).status == "done"
    assert before <= await verdicts() and len(before) > 3
    state = await app.db.read(records.read_state, feed.id)
    assert any(one.wanted for one in await app.db.read(records.load_pool, feed.id, state, 100))


async def test_what_was_seen_is_read_and_a_digest_goes_on_where_it_stopped(app, grant):
    assert await titles(app, grant, "all", unread=True) == ["Unwashed", "Lava cools", "Backdated tide table"]
    # Ann saw one entry through a filter, and among the picks a twin of the other.
    ann = await app.access.projects.grant_of(grant, "ann")
    read = {entry.title for entry in await entries(app, ann, "all") if entry.origin and entry.read}
    assert read == {"Ferry is late", "Lava on the road"}
    assert await titles(app, ann, "found", unread=True) == ["Lava cools"]

    for slug, owed in (("morning", {"Lava cools", "Backdated tide table"}), ("weekly", {"Lava cools"})):
        batch = await app.arrivals.read(grant, await app.feeds.get(grant, slug), "digest")
        assert {entry.title for entry in batch.entries} == owed


async def test_a_filter_holds_while_the_index_is_being_rebuilt(app, grant, monkeypatch):
    loop, undecided = asyncio.get_running_loop(), Listing.undecided

    def after_indexing(listing, ids):
        asyncio.run_coroutine_threadsafe(app.catalog.index(), loop).result()
        return undecided(listing, ids)

    monkeypatch.setattr(Listing, "undecided", after_indexing)
    assert await titles(app, grant, "ferries") == ["Ferry is late"]


async def test_a_password_does_not_follow_its_feed_to_another_server(app, grant, serve):
    other = await Publisher().start(serve)
    other.routes["/private"] = app.site.routes["/private"]
    app.site.routes["/private"] = {"status": 301, "headers": {"Location": f"{other.base}/private"}}
    members = (await app.feeds.get(grant, "members")).subscription_ids
    for _ in range(2):
        assert await app.sync.refresh(grant, members) == {}
    assert [request["headers"].get("Authorization") for request in other.requests] == [None] * 6


async def test_a_host_that_is_blocked_afterwards_leaves_the_old_digests(app, grant):
    digest = next(one for one in await entries(app, grant, "morning") if "href" in one.body)
    host = host_name(digest.body.partition('href="')[2].partition('"')[0])
    block(app, blockedHosts=host)
    shown = repr(await app.catalog.get(grant, digest.id))
    assert "Things happened" in digest.body and "Things happened" not in shown and host not in shown


async def test_a_prompt_feed_includes_the_feed_that_it_copied_and_not_a_new_all(settings):
    lay_out("0001-lived-in", settings)
    with closing(Database(database_url(settings))) as db, db.writing() as connection:
        connection.exec_driver_sql("DELETE FROM feeds WHERE slug NOT IN ('all', 'found')")
        connection.exec_driver_sql("UPDATE feeds SET slug = 'news' WHERE slug = 'all'")
    async with open_app(settings) as app:
        grant = await app.access.grants.operator("default")
        assert (await app.feeds.get(grant, "found")).definition.includes == ("news",)
