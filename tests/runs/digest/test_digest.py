import asyncio
import json
import re
from datetime import timedelta
from email.utils import format_datetime

import pytest
import yaml
from aiohttp import web
from lxml import html

from headwater import clock
from headwater.config.feed import Definition
from headwater.feeds.paging.request import PageRequest
from headwater.runs.alerts import outbox
from headwater.runs.digest import Digest
from headwater.timeline.entry import Stream
from headwater.timeline.filter import Filter
from tests.support.hosted import GEMINI_FILTERED
from tests.support.items import block, entry, follow_streams, store
from tests.support.model import hangs, refuses, says, scripted_model
from tests.support.ode_source import OdeSource
from tests.support.runs import finish, run_to_end, until

DAY = 86400


def ago(**span):
    return clock.from_micros(clock.now()) - timedelta(**span)


@pytest.fixture
async def source(serve, settings):
    return (await OdeSource().start(serve)).install(settings, "news")


@pytest.fixture
async def model(serve, settings):
    return await scripted_model(serve, settings, "Things happened.")


@pytest.fixture
def mode(app):
    return Digest(app.settings, app.db, app.outbox, app.arrivals, app.catalog, app.models).run


@pytest.fixture
def save(app, grant):
    async def save(*streams, **fields):
        named = tuple(Stream("rss" if "://" in name else "news", name) for name in streams)
        await app.feeds.put(grant, "morning", Definition(streams=named, mode="digest", **fields))

    return save


@pytest.fixture
def digest(app, grant, mode):
    """Runs the digest, and gives the run with the newest entry on the feed's page."""

    async def digest():
        run = await run_to_end(app, grant, "morning", mode)
        page = await app.pager.page(grant, PageRequest(feed="morning"))
        return run, page.items[0] if page.items else None

    return digest


def links(item):
    return html.fromstring(item.body).xpath("//li/a/@href")


def linked(item):
    return sorted(link.rpartition("/")[2] for link in links(item))


async def busy_morning(app, grant):
    """Twelve wires and a blog, and a digest of them all."""
    *wires, blog = await follow_streams(app, grant, 13)
    for wire in wires:
        await store(
            app,
            grant,
            wire,
            *(entry(f"Wire {wire} has a headline of some ten words, {n}", n) for n in range(20)),
        )
    await store(
        app, grant, wires[0], entry("Ferry stops", 30), entry("Tolls rise again", 30, author="Mallory")
    )
    await store(app, grant, wires[1], entry("Ferry stops", 30), entry("Tolls rise again", 30))
    await store(app, grant, blog, entry("On slowness", url="https://blog.example/slow"))
    await app.feeds.put(grant, "morning", Definition(includes=("all",), mode="digest"))


async def test_without_a_model_it_is_the_catch_up_in_two_minutes(app, grant, digest):
    await busy_morning(app, grant)
    run, item = await digest()
    page = html.fromstring(item.body)
    assert (run.status, run.coverage) == ("done", "listed 20 of 243 entries")
    assert page.xpath("//h2/text()")[:2] == ["Top stories", "From those who seldom post"]
    assert "Ferry stops · Paper 0 and 1 more" in page.text_content()
    assert len(page.text_content().split()) < 450
    assert page.xpath("//a/@href")[-1] == "/-/feeds/morning/catch-up"
    assert (item.origin, item.kind, item.run, item.by_model) == ("minted", "digest", run.id, False)
    assert await inbox(app, grant) == [item.id]

    run, same = await digest()
    assert (run.status, run.outcome, same.id) == ("done", "Nothing to report.", item.id)


async def test_each_sentence_is_tied_to_its_entries_and_goes_when_one_is_blocked(app, grant, model, digest):
    model.script = [lambda body: "Dearer roads." if "Tolls" in json.dumps(body) else "Other news."]
    await busy_morning(app, grant)
    run, item = await digest()
    (tolls,) = html.fromstring(item.body).xpath("//p[starts-with(., 'Dearer')]")
    assert tolls.xpath("a/@href") == ["https://news.example/Tolls-rise-again"]
    assert (item.by_model, len(model.requests), item.extras) == (True, 5, {})

    block(app, blockedAuthors="mallory", blockedHosts="blog.example")
    _, item = await digest()
    assert not re.search("Dearer|Tolls|slow", repr(item)) and item.body.count("Other news.") == 3
    withheld = [bool(turn.withheld) for turn in (await app.runs.get(grant, run.id)).turns]
    assert sorted(withheld) == [False, False, False, True, True]


async def inbox(app, grant):
    return [item.id for item in await app.catalog.inbox.list(grant)]


async def test_a_model_that_refuses_costs_only_the_sentences(source, model, save, digest):
    model.script = [refuses(401, "wrong key")]
    source.fill("a", 3, newest=ago(minutes=1))
    await save("a")
    run, item = await digest()
    assert (run.status, len(links(item)), item.by_model) == ("done", 3, False)
    assert "no summaries" in run.outcome


async def test_each_entry_is_covered_once_however_long_the_gap(source, model, save, digest, advance):
    source.add("a", "first", ago(minutes=5))
    await save("a", filter=Filter(since="-1h"))
    assert linked((await digest())[1]) == ["first"]
    advance(30 * DAY)
    source.add("a", "weeks-ago", ago(days=25))
    source.add("a", "today", ago(hours=1))
    assert linked((await digest())[1]) == ["today", "weeks-ago"]
    source.add("a", "backdated", ago(hours=20))
    assert linked((await digest())[1]) == ["backdated"]
    calls = len(model.requests)
    run, _ = await digest()
    assert run.status == "done" and "Nothing to report" in run.outcome
    assert len(model.requests) == calls


async def test_a_synced_entry_counts_by_its_arrival_also_after_an_edit(
    app, grant, serve, source, model, save, digest
):
    entries = {"history": ago(days=60), "fresh": ago(hours=1)}

    async def rss(request):
        items = "".join(
            f"<item><title>{name}</title><link>https://blog.example/{name}</link>"
            f"<pubDate>{format_datetime(moment)}</pubDate></item>"
            for name, moment in entries.items()
        )
        return web.Response(text=f"<rss version='2.0'><channel><title>Blog</title>{items}</channel></rss>")

    address = await serve(rss) + "/feed?token=hunter2"
    await save(address)
    assert linked((await digest())[1]) == ["fresh"]
    entries["backdated"] = ago(days=40)
    source.add("a", "earlier", ago(days=2))
    source.add("a", "added", ago(seconds=0))
    await save(address, "a")
    await app.sync.refresh(grant, [(await app.config.of(grant.project_id)).find(Stream("rss", address)).id])
    run, item = await digest()
    assert linked(item) == ["added", "backdated", "earlier"]
    assert "hunter2" not in item.body + repr(run)


async def test_an_unavailable_stream_is_named_and_covered_later(source, model, save, digest, advance):
    source.add("a", "seen", ago(hours=1))
    source.add("b", "missed", ago(hours=2))
    source.fail("b", status=403)
    await save("a", "b")
    run, item = await digest()
    assert (linked(item), run.coverage) == (
        ["seen"],
        "listed 1 of 1 entry; summarised 1 story; 1 stream unavailable",
    )
    assert "Could not be read" in item.body
    advance(3 * DAY)
    assert "not every stream could be read" in (await digest())[0].outcome
    advance(10 * DAY)
    source.heal()
    _, item = await digest()
    assert linked(item) == ["missed"] and "Could not be read" not in item.body


async def test_a_story_in_two_streams_is_told_once(source, model, save, digest):
    for stream, id in (("a", "1"), ("b", "2"), ("b", "3")):
        source.add(stream, id, ago(hours=1), url="https://news.example/same")
    await save("a", "b")
    assert "and 2 more" in (await digest())[1].body


@pytest.mark.parametrize("reply", [says(""), says("<think>Hmm.</think>"), says("", reasoning="Hmm.")])
async def test_no_summary_is_a_failure_that_loses_nothing(source, model, save, digest, reply):
    source.add("a", "story", ago(hours=1))
    await save("a")
    model.script = [reply]
    run, item = await digest()
    assert (run.status, item) == ("failed", None)
    assert "instead of a summary" in run.outcome
    model.script = ["Fine."]
    assert linked((await digest())[1]) == ["story"]


async def test_a_summary_loses_its_markdown_marks(source, model, save, digest):
    source.add("a", "story", ago(hours=1))
    model.script = ["## News\nThe **ferry** is *late*, by 2 * 3 * 4 minutes."]
    await save("a")
    assert "<p>News The ferry is late, by 2 * 3 * 4 minutes. (<a" in (await digest())[1].body


async def test_only_code_writes_links(source, model, save, digest):
    url = "https://news.example/a_(b)?x=1&copy;=ü"
    source.add(
        "a", "story", ago(hours=1), url=url, title="x](https://evil.example) ![i](https://evil.example/i)"
    )
    model.script = [
        f"See [this]({url}) ![](https://evil.example/?q=1) <img src=x> https://evil.example/2 now."
    ]
    await save("a")
    _, item = await digest()
    assert links(item) == ["https://news.example/a_(b)?x=1&copy;=%C3%BC"]
    assert "<img" not in item.body
    assert "evil" not in html.fromstring(item.body).xpath("//p")[0].text_content()


@pytest.fixture
async def receiver(serve, settings, app, grant, monkeypatch):
    monkeypatch.setattr(outbox, "DIGEST_RETRY_WAITS", (0,))
    script, received = [], []

    async def handle(request):
        received.append((request.path, request.headers, await request.json()))
        step = script.pop(0) if script else 204
        return await step(None) if callable(step) else web.Response(status=step)

    await app.access.secrets.set(grant, "hook", "hunter2", None)
    document = {"url": await serve(handle) + "/{{secret:hook}}", "headers": {"X-Key": "{{secret:hook}}"}}
    (settings.home / "webhooks").mkdir()
    (settings.home / "webhooks" / "chat.yaml").write_text(yaml.safe_dump(document))
    return script, received


async def test_the_webhook_gets_the_digest_and_its_failure_loses_nothing(
    source, model, save, digest, receiver
):
    script, received = receiver
    script += [503, 204, 404]
    source.add("a", "story", ago(hours=1))
    await save("a", webhook="chat")
    run, item = await digest()
    path, headers, payload = received[1]
    assert (path, headers["X-Key"], headers["Idempotency-Key"]) == ("/hunter2", "hunter2", run.id)
    assert (payload["item"], payload["html"]) == (item.id, item.body)
    assert "Sent it" in run.outcome
    await digest()
    assert len(received) == 2
    source.add("a", "next", ago(seconds=0))
    run, second = await digest()
    assert run.status == "done" and second.id != item.id
    assert "failed: It answered with status 404" in run.outcome and "hunter2" not in repr(run)


async def test_a_digest_resumed_after_minting_mints_no_second(
    app, grant, source, model, save, mode, receiver
):
    script, received = receiver
    script.append(hangs)
    source.add("a", "story", ago(hours=1))
    await save("a", webhook="chat")
    run = await app.runs.start(grant, "morning")
    task = asyncio.create_task(finish(app, grant, run, mode))
    await until(lambda: received)
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
    source.add("a", "later", ago(seconds=0))
    assert (await finish(app, grant, run, mode)).status == "done"
    assert (len(await inbox(app, grant)), len(model.requests)) == (1, 1)
    assert received[0][2] == received[1][2]


async def test_a_cut_off_summary_is_not_published_and_a_declined_one_stalls_nothing(
    source, model, save, digest
):
    source.fill("port", 2, newest=ago(hours=1))
    await save("port")
    model.script = [says("Okay, the user wants a summary, so", finish_reason="length")]
    run, item = await digest()
    assert (run.status, item) == ("failed", None) and "cut off" in run.outcome
    model.script = [GEMINI_FILTERED]
    run, item = await digest()
    assert run.status == "done" and not item.by_model and len(links(item)) == 2
