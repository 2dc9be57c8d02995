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
from headwater.runs.digest import Digest, text
from headwater.timeline.entry import Stream
from headwater.timeline.filter import Filter
from tests.support.hosted import GEMINI_FILTERED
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
    return Digest(app.outbox, app.arrivals, app.catalog, app.models).run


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
    return html.fromstring(item.body).xpath("//a/@href")


def linked(item):
    return sorted(link.rpartition("/")[2] for link in links(item))


async def test_a_long_window_is_summarised_whole_in_parts_that_fit(
    app, grant, serve, settings, source, save, digest
):
    model = await scripted_model(serve, settings, "Things happened.", context=700)
    source.fill("a", 130, newest=ago(minutes=1), summary="Words about the harbour and its boats.")
    source.add("a", "old", ago(days=8))
    await save("a", timezone="Europe/Oslo")
    run, item = await digest()
    assert (run.status, run.coverage) == ("done", "summarised 130 of 130 entries")
    assert linked(item) == sorted(f"a-{n}" for n in range(130))
    asked = re.findall(r"Entry (a-\d+)", json.dumps(model.requests))
    assert sorted(asked) == linked(item)
    assert max(len(json.dumps(r["messages"])) // 3 + r["max_tokens"] for r in model.requests) <= 700
    assert (item.origin, item.kind, item.run) == ("minted", "digest", run.id)
    assert await inbox(app, grant) == [item.id]


async def inbox(app, grant):
    return [item.id for item in await app.catalog.inbox.list(grant)]


async def test_parts_shrink_when_the_server_has_less_room_than_declared(source, model, save, digest):
    too_long = refuses(400, "the prompt exceeds the context size")
    model.script = [lambda body: too_long if json.dumps(body).count("Entry") > 8 else "Fine."]
    source.fill("a", 30, newest=ago(minutes=1))
    await save("a")
    run, item = await digest()
    assert (run.status, len(links(item))) == ("done", 30)


async def test_a_digest_too_long_for_an_item_drops_its_oldest_links_and_says_so(
    source, model, save, digest, monkeypatch
):
    monkeypatch.setattr(text, "MAX_MINTED_LENGTH", 4000)
    source.fill("a", 100, newest=ago(minutes=1))
    await save("a")
    _, item = await digest()
    assert linked(item) == sorted(f"a-{n}" for n in range(40))
    assert "Part 3 of 3" in item.body and "too long to list" in item.body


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
    run, item = await digest()
    assert run.status == "done" and "Nothing to report" in item.body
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
    await app.sync.refresh(
        grant.project_id, [(await app.config.of(grant.project_id)).find(Stream("rss", address)).id]
    )
    run, item = await digest()
    assert linked(item) == ["added", "backdated"]
    assert "hunter2" not in item.body + repr(run)


async def test_an_unavailable_stream_is_named_and_covered_later(source, model, save, digest, advance):
    source.add("a", "seen", ago(hours=1))
    source.add("b", "missed", ago(hours=2))
    source.fail("b", status=403)
    await save("a", "b")
    run, item = await digest()
    assert (linked(item), run.coverage) == (["seen"], "summarised 1 of 1 entry; 1 stream unavailable")
    assert "news:b" in item.body
    advance(3 * DAY)
    assert "not every stream could be read" in (await digest())[1].body
    advance(10 * DAY)
    source.heal()
    _, item = await digest()
    assert linked(item) == ["missed"] and "Unavailable" not in item.body


async def test_a_story_in_two_streams_is_told_once(source, model, save, digest):
    for stream, entry in (("a", "1"), ("b", "2"), ("b", "3")):
        source.add(stream, entry, ago(hours=1), url="https://news.example/same")
    await save("a", "b")
    assert (await digest())[0].coverage == "summarised 2 of 2 entries; 1 repeat left out"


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
    assert "<p>News The ferry is late, by 2 * 3 * 4 minutes.</p>" in (await digest())[1].body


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
    assert run.status == "done" and "declined" in item.body and len(links(item)) == 2
