"""Against the real MediaWiki, except where a wiki has to be slow or closed."""

import asyncio

import pytest
from aiohttp import web

from headwater.protocols import conformance
from headwater.protocols.wikipedia import Wikipedia
from headwater.timeline.contract import Fetch, SourceError
from tests.support.services.base import ids, protocol_for, read_all


@pytest.fixture
def protocol(wiki, http):
    return protocol_for(Wikipedia, http, wiki.url, apiPath="api.php")


def changes_in(wiki, namespace):
    return [change.entry_id for change in wiki.changes() if change.namespace == namespace]


async def test_conforms(wiki, protocol):
    await conformance.check(protocol, "article", changes_in(wiki, 0))


@pytest.mark.parametrize(("selector", "namespace"), [("talk", 1), ("template", 10), ("category", 14)])
async def test_selectors_are_namespaces(selector, namespace, wiki, protocol):
    assert ids(await read_all(protocol, Fetch(selector=selector))) == changes_in(wiki, namespace) != []


async def test_resuming_after_a_change_whose_page_was_deleted(wiki, protocol):
    crowded = wiki.changes()[10].time
    wiki.edit(("Doomed", "brief", crowded), ("Spared", "lasting", crowded))
    before = await read_all(protocol, Fetch(selector="all"))
    [number] = [number for number, entry in enumerate(before) if entry.title == "Doomed"]
    wiki.delete("Doomed")
    cursor = before[number].cursor
    assert await read_all(protocol, Fetch(selector="all", cursor=cursor)) == before[number + 1 :]
    newer = await read_all(protocol, Fetch(selector="all", cursor=cursor, direction="NEWER"))
    assert newer == before[:number][::-1]
    assert await protocol.load(before[number].id, None) is None


async def test_links_and_the_full_entry(wiki, protocol, http):
    entry = next(e for e in await read_all(protocol, Fetch(selector="article")) if "Salt" in e.title)
    assert (entry.url, entry.language) == (f"{wiki.url}/index.php/Salt_%26_pepper%3F", "en")
    assert (entry.author, entry.summary) == ("Admin", "Wrote text 26")
    page = await http.request("GET", entry.control_url, params={"action": "raw"}, private_hosts={"127.0.0.1"})
    assert page.body == b"text 20" and "?diff=" in entry.control_url
    assert (await protocol.load(entry.id, None)).body == "<p><del>text 20</del></p><p><ins>text 26</ins></p>"
    assert await protocol.load("99999999999999-1", None) is None


async def test_a_wrong_api_path_is_named(wiki, http):
    with pytest.raises(SourceError, match="apiPath"):
        await protocol_for(Wikipedia, http, wiki.url).fetch(Fetch(selector="all"))


@pytest.mark.parametrize(("language", "host"), [("de", "de"), (False, "no"), (None, "en")])
def test_the_language_chooses_the_wikipedia(language, host):
    assert protocol_for(Wikipedia, None, "", language=language).base_url == f"https://{host}.wikipedia.org"


async def test_a_closed_wiki_is_a_refusal(serve, http):
    async def closed(request):
        error = {"code": "readapidenied", "info": "You need read permission."}
        return web.json_response({"error": error}, headers={"MediaWiki-API-Error": "readapidenied"})

    with pytest.raises(SourceError, match=r"read permission.*open to visitors") as raised:
        await protocol_for(Wikipedia, http, await serve(closed)).fetch(Fetch(selector="all"))
    assert raised.value.kind == "REFUSED"


async def test_wikimedia_gets_three_requests_at_a_time_over_all_its_wikis(serve, http):
    open_now, most = set(), []

    async def slow(request):
        open_now.add(id(request))
        most.append(len(open_now))
        await asyncio.sleep(0.05)
        open_now.remove(id(request))
        return web.json_response({"query": {"recentchanges": []}})

    stand_in = await serve(slow)

    class Diverted:
        async def request(self, method, url, **options):
            return await http.request(method, stand_in, **options)

    diverted = Diverted()
    wikis = [protocol_for(Wikipedia, diverted, url) for url in ("", "https://de.wiktionary.org")]
    await asyncio.gather(*(each.fetch(Fetch(selector="all")) for each in wikis * 4))
    assert len(most) == 8 and max(most) <= 3
