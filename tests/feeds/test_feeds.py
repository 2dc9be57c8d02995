import msgspec
import pytest
from msgspec.structs import replace

from headwater.config.feed import Definition, picks_of
from headwater.errors import Conflict, Forbidden, Invalid, NotFound
from headwater.feeds.paging.request import PageRequest
from headwater.timeline.entry import Stream
from tests.support.ode_source import START

NEWS = (Stream("ode", "a"),)


async def test_a_bad_definition_names_its_field(app, grant):
    for slug, fields, why in [
        ("mcp", {}, "reserved"),
        ("a.atom", {}, "slug"),
        ("-", {}, "slug"),
        ("ok\n", {}, "slug"),
        ("ok", {"streams": (Stream("nowhere"),)}, r"streams\[0\].*nowhere"),
        ("ok", {"streams": (Stream("rss", "file:///etc/passwd"),)}, r"streams\[0\]"),
        ("ok", {"streams": (picks_of("nothing"),)}, "not a prompt feed"),
        ("ok", {"includes": ("nothing",)}, "includes"),
        ("all", {"prompt": "x"}, "prompt"),
        ("ok", {"mode": "agent"}, "prompt"),
        ("ok", {"prompt": "x", "schedule": "0 0 30 2 *"}, "schedule"),
        ("ok", {"prompt": "x", "timezone": "../etc"}, "timezone"),
        ("ok", {"prompt": "x", "threshold": 2}, "threshold"),
        ("ok", {"title": "a\0"}, "title"),
    ]:
        with pytest.raises(Invalid, match=why):
            await app.feeds.put(grant, slug, Definition(**fields))
    assert [feed.slug for feed in await app.feeds.list(grant)] == ["all"]


async def test_the_mode_follows_from_prompt_and_streams(ode, app, grant):
    for fields, mode in [
        ({"streams": NEWS}, None),
        ({"prompt": "x"}, "agent"),
        ({"prompt": "x", "streams": NEWS}, "sift"),
    ]:
        assert (await app.feeds.put(grant, "feed", Definition(**fields))).mode == mode
    with pytest.raises(Conflict):
        await app.feeds.put(grant, "feed", Definition(), create=True)
    with pytest.raises(Forbidden):
        await app.feeds.delete(replace(grant, scopes=frozenset({"feeds:read"})), "feed")


async def test_feeds_build_on_feeds_but_not_in_a_cycle(ode, app, grant):
    ode.fill("a", 2)
    first = await app.feeds.put(grant, "first", Definition(prompt="x", streams=NEWS))
    await app.feeds.put(grant, "second", Definition(prompt="x", streams=(picks_of("first"),)))
    await app.feeds.put(grant, "plain", Definition(streams=(picks_of("first"),)))
    with pytest.raises(Invalid, match="first → second → first"):
        await app.feeds.put(grant, "first", Definition(prompt="x", streams=(picks_of("second"),)))
    entry = (await app.pager.page(grant, PageRequest(streams=NEWS))).items[1]
    await app.catalog.pick(grant, first.id, entry)
    for slug in ("first", "plain"):
        (picked,) = (await app.pager.page(grant, PageRequest(feed=slug))).items
        assert (picked.title, picked.origin) == (entry.title, "clipped")

    await app.feeds.delete(grant, "first", force=True)
    with pytest.raises(NotFound):
        await app.feeds.get(grant, "first")
    assert (await app.feeds.get(grant, "plain")).definition.streams == ()
    await app.feeds.put(grant, "first", Definition(prompt="x", streams=NEWS))
    assert (await app.pager.page(grant, PageRequest(feed="first"))).items == []
    assert len((await app.pager.page(grant, PageRequest(streams=(Stream("catalog", "all"),)))).items) == 1


async def test_what_is_shown_can_be_saved_again(site, app, grant):
    site.post("blog", "p", START)
    feed = await app.feeds.put(grant, "news", Definition(title="News", streams=(site.stream("blog"),)))
    shown = await app.feeds.shown(replace(grant, scopes=frozenset({"feeds:read"})), feed)
    assert (
        await app.feeds.put(grant, "news", msgspec.convert(shown, Definition))
    ).definition == feed.definition
