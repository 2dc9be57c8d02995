import json

import pytest

from headwater.errors import Conflict, Invalid
from tests.support.ode_source import START, OdeSource
from tests.support.site import Site


async def test_create_edit_and_delete(headwater, serve, settings):
    (await OdeSource().start(serve)).install(settings)
    await headwater("feed create news --stream ode:a --exclude 'ad, sport' --since -7d --title News")
    saved = await headwater("feed create boats --like news --prompt 'About boats' --schedule '0 7 * * *'")
    assert "A running server fills it" in saved
    with pytest.raises(Conflict):
        await headwater("feed create news")
    with pytest.raises(Invalid, match="reserved"):
        await headwater("feed create mcp")
    await headwater("feed edit news --since '' --page-size 5")
    news = json.loads(await headwater("feed show news"))
    assert (news["title"], news["filter"], news["pageSize"]) == ("News", {"exclude": ["ad", "sport"]}, 5)
    _, boats, _ = json.loads(await headwater("feed list --json"))["feeds"]
    assert (boats["mode"], boats["streams"], boats["includes"]) == ("sift", [], ["news"])
    with pytest.raises(Conflict, match="read by /boats"):
        await headwater("feed delete news")
    restore = (await headwater("feed delete news --force")).partition("To undo: headwater ")[2]
    assert "Restored ode · a" in await headwater(restore)
    assert "ode:a" in await headwater("subscription list")


async def test_follow_read_and_export(headwater, serve):
    site = await Site().start(serve)
    site.post("harbour", "Ferry", START)
    address = site.stream("harbour").selector
    await headwater(f"feed follow {address}")
    assert "Ferry" in await headwater("read all")
    assert json.loads(await headwater("read all --since -1d --json"))["items"] == []
    assert address in await headwater("export opml")
    assert (await headwater(f"feed follow {address}")).startswith("You already follow this")
    assert await headwater("import -", '[{"title": "A star"}]') == "1 star, 1 of them new.\n"
    assert await headwater("import -", await headwater("export stars")) == "1 star, 0 of them new.\n"


async def test_read_keeps_foreign_text_from_steering_the_terminal(headwater, serve, settings):
    ode = (await OdeSource().start(serve)).install(settings)
    ode.fill("a", 250, title="Tide \x1b]0;owned\x07table")
    printed = await headwater("read --stream ode:a --limit 230")
    assert printed.count("Tide") == 230 and "\x1b" not in printed
