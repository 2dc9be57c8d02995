import pytest

from headwater import clock
from headwater.timeline.contract import Fetch, SourceError
from headwater.timeline.policy import Policy
from tests.support.publisher import Follower
from tests.support.services.base import AGES, NOON, ids, read_all
from tests.support.services.mastodon import IDS, FakeMastodon, status


@pytest.mark.parametrize("server", ["mastodon", "gotosocial", "pleroma"])
async def test_the_time_is_that_of_the_id(server, serve, http):
    fake = FakeMastodon(server)
    entries = await read_all(await fake.connect(serve, http), Fetch(selector="hashtag:#tides"))
    arrivals = dict(zip(fake.rows, AGES, strict=True))
    assert [entry.published_at.timestamp() for entry in entries] == [
        NOON - arrivals[id] for id in fake.expected
    ]
    assert [entry.id for entry in entries if "authoredAt" in entry.extras] == list(fake.rows)[5::8]


@pytest.mark.parametrize(
    "selector", ["home", "list:12", "account:@ada@social.example", "public:all", "public:local", " Public "]
)
async def test_each_kind_of_stream(selector, serve, http):
    fake = FakeMastodon()
    fake.key = "user-token\n"
    protocol = await fake.connect(serve, http)
    assert ids(await read_all(protocol, Fetch(selector=selector, limit=9))) == fake.expected
    assert sum("lookup" in request.path for request in fake.log) == selector.startswith("account")
    assert ("local" in fake.log[-1].query) == selector.endswith("local")
    assert {request.method for request in fake.log} == {"GET"}


async def test_lists_are_suggested_to_someone_with_a_token(serve, http):
    fake = FakeMastodon()
    protocol = await fake.connect(serve, http)
    assert "home" not in [each.value for each in await protocol.selectors()]
    fake.key = "user-token"
    assert [each.label for each in await protocol.selectors()][:2] == ["Home", "Friends"]


@pytest.mark.parametrize(
    ("selector", "kind", "wording"),
    [
        ("home", "REFUSED", "422.*user token"),
        ("public:all", "REFUSED", "disabled its public timelines"),
        ("account:nobody@social.example", "INVALID_SELECTOR", "own server"),
    ],
)
async def test_refusals_concern_one_stream(selector, kind, wording, serve, http):
    fake = FakeMastodon()
    fake.live_feeds = "disabled"
    protocol = await fake.connect(serve, http)
    with pytest.raises(SourceError, match=wording) as raised:
        await protocol.fetch(Fetch(selector=selector))
    assert raised.value.kind == kind


async def test_an_unused_hashtag_is_empty(serve, http):
    fake = FakeMastodon()
    assert await read_all(await fake.connect(serve, http), Fetch(selector="hashtag:日本語")) == []
    assert fake.log[0].path == "/api/v1/timelines/tag/日本語"


async def entry_of(serve, http, **fields):
    fake, status_id = FakeMastodon(), IDS["mastodon"](NOON * 1000, 1)
    fake.rows = {status_id: status(status_id, **fields)}
    return await (await fake.connect(serve, http)).load(status_id, None)


async def test_a_warning_keeps_the_text_out_of_the_title(serve, http):
    media = {"type": "image", "url": "https://m.example/a.png", "preview_url": "https://m.example/s.png"}
    entry = await entry_of(serve, http, spoiler_text="Finale", media_attachments=[media])
    assert (entry.title, entry.extras["contentWarning"]) == ("Finale", "Finale")
    assert (entry.image_url, entry.enclosures[0].type) == ("https://m.example/s.png", "image/png")
    assert not Policy.of(True, [], []).allows(entry)


async def test_a_local_author_matches_a_block_list(serve, http):
    assert not Policy.of(False, [], ["@Ada@social.example"]).allows(await entry_of(serve, http))


async def test_a_shared_link_is_neither_a_mention_nor_a_hashtag(serve, http):
    content = (
        '<a href="https://social.example/@bob" class="mention">@<span>bob</span></a> '
        '#<a href="https://social.example/tags/x">x</a> <a href="https://news.example/?a=1&amp;b=2">news</a>'
    )
    assert (await entry_of(serve, http, content=content)).shared_url == "https://news.example/?a=1&b=2"
    card = {"url": "https://news.example/card"}
    assert (await entry_of(serve, http, content=content, card=card)).shared_url == card["url"]


@pytest.mark.parametrize(
    "content",
    [
        '<p class="quote-inline">RE: {link}</p><p>Très juste</p>',
        '<p>Très juste<span class="quote-inline"><br>RE: {link}</span></p>',
    ],
)
async def test_a_quote_is_a_post_of_its_own(content, serve, http):
    original = status("1", url="https://social.example/@bob/1", content="<p>The tide is late</p>")
    content = content.format(link=f'<a href="{original["url"]}"><span>https://</span>social.example</a>')
    quote = {"state": "accepted", "quoted_status": original}
    entry = await entry_of(serve, http, content=content, quote=quote, card={"url": original["url"]})
    assert (entry.title, entry.summary, entry.shared_url) == ("Très juste", "Très juste", None)
    assert entry.body.startswith("<p>Très juste</p><blockquote>") and "The tide is late" in entry.body
    pending = await entry_of(serve, http, content=content, quote={"state": "pending", "quoted_status": None})
    assert (pending.title, pending.shared_url, pending.body) == ("Très juste", None, content)


async def test_a_home_timeline_that_is_being_rebuilt_delays_only_itself(app, grant, settings, serve, advance):
    fake, reader = FakeMastodon(), Follower(app, grant)
    fake.rebuilding = True
    document = f"protocol: mastodon\nbaseUrl: {await serve(fake.handle)}\napiKey: user-token\n"
    (settings.home / "sources" / "social.yaml").write_text(document)
    (note,) = (await reader.page("home", source="social")).notes
    assert note.kind == "DELAYED" and "rebuilding" in note.message
    assert await reader.titles("hashtag:tides", source="social")
    fake.rebuilding = False
    advance(5)
    assert await reader.titles("home", source="social")


async def limited_server(serve, http, advance):
    fake = FakeMastodon()
    fake.limited = True
    advance(901 - clock.now() // clock.SECOND % 900)
    return fake, await fake.connect(serve, http)


async def test_an_open_tab_with_thirty_streams_stays_inside_the_limits(serve, http, advance):
    fake, protocol = await limited_server(serve, http, advance)
    check = Fetch(selector="public:all", direction="NEWER", cursor=list(fake.rows)[3])
    for _ in range(15):
        for _ in range(30):
            chunk = await protocol.fetch(check)
            assert (ids(chunk.entries), chunk.has_more) == (list(fake.rows)[2:0:-1], False)
        advance(60)
    assert (len(fake.log), fake.refused) == (450, 0)


async def test_paging_stops_short_of_the_limit_and_first_pages_go_on(serve, http, advance):
    fake, protocol = await limited_server(serve, http, advance)
    older = Fetch(selector="public:all", cursor=list(fake.rows)[3])
    fake.spent[900, clock.now() // clock.SECOND // 900] = 269
    await protocol.fetch(older)
    with pytest.raises(SourceError, match="rate limit is nearly used up"):
        await protocol.fetch(older)
    fake.spent[300, clock.now() // clock.SECOND // 300] = 269
    assert (await protocol.fetch(Fetch(selector="public:all"))).entries
    with pytest.raises(SourceError) as raised:
        await protocol.fetch(Fetch(selector="public:all"))
    assert 0 < raised.value.retry_after <= 300 and len(fake.log) == 2
    advance(900)
    assert (await protocol.fetch(older)).entries
