"""A reading app's first sync, in NetNewsWire's order of calls."""

import json
import statistics
import time
from pathlib import Path
from urllib.parse import urlencode

from sqlalchemy import create_engine, text

from benchmarks.harness import server
from benchmarks.synced import import_corpus
from benchmarks.upstream import ENTRIES
from headwater.settings import Settings
from headwater.store.database import database_url

ITEMS, READ_ITEMS = 10_000, 1_000_000
TARGET_SECONDS = 0.25

_STATE = "user/-/state/com.google/"
_YEAR = 365 * 86_400 * 10**6


async def first_sync(headwater):
    """Syncs as a new app does, and returns how many articles it got."""

    async def send(path, form=None, **query):
        headers = {"Authorization": f"GoogleLogin auth={headwater.token}"}
        body = form and urlencode(form, safe="/:,")
        method = "POST" if form else "GET"
        return await headwater.raw(method, f"/api/greader.php/{path}", None, headers, params=query, data=body)

    async def ids(**query):
        found = set()
        while True:
            page = json.loads(await send("reader/api/0/stream/items/ids", n=1000, **query))
            found.update(int(ref["id"]) for ref in page["itemRefs"])
            if "continuation" not in page:
                return found
            query["c"] = page["continuation"]

    await send("accounts/ClientLogin", {"Email": "operator", "Passwd": headwater.token})
    for name in ("tag/list", "subscription/list", "token"):
        await send(f"reader/api/0/{name}")
    recent = await ids(s=_STATE + "reading-list", ot=int(time.time()) - 90 * 86_400)
    unread = await ids(s=_STATE + "reading-list", xt=_STATE + "read")
    wanted, got = sorted(recent | unread | await ids(s=_STATE + "starred")), 0
    for start in range(0, len(wanted), 150):
        form = [("i", f"tag:google.com,2005:reader/item/{id:016x}") for id in wanted[start : start + 150]]
        got += len(json.loads(await send("reader/api/0/stream/items/contents", form))["items"])
    return got


async def first_sync_cost(headwater, articles=ITEMS):
    """Seconds of a running server's CPU for one first sync: the median of five."""
    rounds = []
    for _ in range(5):
        before = headwater.cpu()
        assert await first_sync(headwater) == articles
        rounds.append(headwater.cpu() - before)
    return statistics.median(rounds)


def add_read_items(headwater, count):
    """Puts items that arrived a year ago, and are read, behind all others. They have rows but no text."""
    environment = headwater.environment
    settings = Settings(
        home=Path(environment["HEADWATER_HOME"]), database_url=environment["HEADWATER_DATABASE_URL"] or None
    )
    engine = create_engine(database_url(settings))
    with engine.begin() as connection:
        first, subscriptions = connection.execute(
            text("SELECT min(subscription_id), count(DISTINCT subscription_id) FROM items")
        ).one()
        values = {"count": count, "first": first, "subscriptions": subscriptions}
        connection.execute(text(_OLD_ITEMS), values | {"at": int(time.time() * 10**6) - _YEAR})
        connection.execute(text(_MARKS), {"count": count})
        if settings.database_url:
            connection.execute(text("ANALYZE"))
    engine.dispose()


_OLD_ITEMS = """
    WITH RECURSIVE old(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM old WHERE id < :count)
    INSERT INTO items (
        id, project_id, subscription_id, published_at, arrived_at, backlog, origin, kind, source, host,
        author, sensitive, language, has_twin, key, stated_at, title, fingerprint
    )
    SELECT id, (SELECT min(id) FROM projects), :first + id % :subscriptions, :at + id, :at + id, false,
        'synced', 'entry', 'rss', '', '', false, '', false, 'old-' || id, 0, '', ''
    FROM old
"""
_MARKS = """
    INSERT INTO read_marks (user_id, subscription_id, number)
    SELECT users.id, subscriptions.id, :count FROM users, subscriptions
"""


async def apps(bench):
    async with server(bench) as headwater:
        await import_corpus(bench, headwater, ITEMS // ENTRIES)
        await headwater.settle()
        work = f"An app's first sync of {ITEMS:,} items, CPU"
        bench.report(work, await first_sync_cost(headwater), "s", TARGET_SECONDS)
        add_read_items(headwater, READ_ITEMS)
        await headwater.settle()
        work = f"The same, with {READ_ITEMS:,} read items behind them"
        bench.report(work, await first_sync_cost(headwater), "s", TARGET_SECONDS)
