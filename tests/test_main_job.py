"""The README's first steps, with nothing but the `headwater` command and HTTP.

`.ci/check-wheel` runs this against an installed copy, which it names in HEADWATER_TEST_COMMAND.
"""

import asyncio
import json
import os
from datetime import timedelta

import pytest

from headwater import clock
from headwater.web.auth import SESSION_COOKIE
from tests.support import server
from tests.support.model import judges, scripted_model
from tests.support.ode_source import OdeSource
from tests.support.site import Site


@pytest.fixture
def headwater(environment, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(server, "HEADWATER", os.environ.get("HEADWATER_TEST_COMMAND", server.HEADWATER))

    async def run(*arguments, stdin=b""):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
        process = await asyncio.create_subprocess_exec(server.HEADWATER, *arguments, env=environment, **pipes)
        printed, complaints = await process.communicate(stdin)
        assert process.returncode == 0, complaints.decode()
        return printed.decode()

    return run


async def test_from_an_empty_home_to_a_sentence_with_an_address(headwater, serve, settings, environment):
    now = clock.from_micros(clock.now()).replace(microsecond=0)
    site, ode = await Site().start(serve), (await OdeSource().start(serve)).install(settings)
    site.post("harbour", "Ferry-resumes", now - timedelta(hours=3))
    site.post("harbour", "Bakery-opens", now - timedelta(hours=1))
    ode.add("town", "fair", now - timedelta(hours=2), title="Fair-postponed")
    await scripted_model(serve, settings, judges(lambda story, topic: "Ferry" in story))

    opml = f'<opml><body><outline text="Harbour" xmlUrl="{site.stream("harbour").selector}"/></body></opml>'
    assert "/all" in await headwater("import", "-", stdin=opml.encode())
    await headwater("feed", "edit", "all", "--like", "all", "--stream", "ode:town")
    read = json.loads(await headwater("read", "all", "--json"))
    assert [entry["title"] for entry in read["items"]] == ["Bakery-opens", "Fair-postponed", "Ferry-resumes"]
    token = (await headwater("token", "create", "laptop")).strip()

    async with server.serving(environment, token=token) as client:
        link = client.link.removeprefix(client.base)
        signed_in = await client.post(link, token=None, headers={"Origin": client.base})
        session = signed_in.headers["Set-Cookie"].partition(f"{SESSION_COOKIE}=")[2].partition(";")[0]
        assert "Fair-postponed" in (await client.get("/all", session=session)).text

        streams = (await client.get("/api/v1/feeds/all")).json()["streams"]
        await client.put("/api/v1/feeds/boats", {"prompt": "News about boats", "streams": streams})
        run = (await client.post("/api/v1/feeds/boats/runs")).json()
        async with asyncio.timeout(120):
            while run["status"] in ("queued", "running"):
                await asyncio.sleep(0.1)
                run = (await client.get(f"/api/v1/runs/{run['id']}")).json()
        assert run["status"] == "done" and "3 of 3" in run["coverage"], run["outcome"]
        page = (await client.get("/boats", session=session)).text
        assert "Ferry-resumes" in page and "Bakery-opens" not in page
        assert (await client.get("/boats", token=None)).status != 200
