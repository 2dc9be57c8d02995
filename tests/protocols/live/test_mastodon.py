import pytest

from headwater.timeline.contract import Fetch, SourceError
from headwater.timeline.policy import Policy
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
