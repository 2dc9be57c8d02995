import asyncio
import json

import pytest
from typer.testing import CliRunner

from headwater.cli.main import app as commands
from headwater.errors import HeadwaterError
from tests.support.items import entry
from tests.support.ode_source import OdeSource


@pytest.fixture
def headwater(environment):
    async def run(*arguments, input=None):
        result = await asyncio.to_thread(
            CliRunner().invoke, commands, arguments, input=input, env=environment
        )
        if isinstance(result.exception, HeadwaterError):
            return 1, result.exception.message
        return result.exit_code, result.output

    return run


async def test_add_check_list_and_remove(headwater, serve, settings):
    news = await OdeSource(key="hunter2").start(serve)
    news.fill("harbour", 1)
    adding = ("source", "add", "news", "--protocol", "ode")
    assert "baseUrl" in (await headwater(*adding))[1]
    assert "did you mean feedPath" in (await headwater(*adding, "--set", "feedpath=/x"))[1]
    assert (await headwater(*adding, "--base-url", news.url, "--api-key", "-", input="hunter2\n"))[0] == 0
    checking = ("source", "check", "news", "--selector", "harbour")
    assert await headwater(*checking) == (0, "news: ok. news:harbour answers.\n")

    _, listing = await headwater("source", "list", "--json")
    [listed] = [source for source in json.loads(listing)["sources"] if source["id"] == "news"]
    assert (listed["baseUrl"], listed["hasCredential"]) == (f"{news.url}/ode/feed", True)
    assert not any(b"hunter2" in file.read_bytes() for file in settings.home.glob("*.db*"))
    news.fail()
    status, output = await headwater("source", "check")
    assert (status, "news: FAILED" in output, "rss: ok" in output) == (1, True, True)
    assert (await headwater("source", "remove", "news"))[0] == 0
    assert "news" not in (await headwater("source", "list"))[1].split()


async def test_a_folder_from_a_file(headwater, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "a.md").write_text("# A")
    file = tmp_path / "notes.yaml"
    file.write_text((await headwater("source", "template", "folder"))[1])
    await headwater("source", "add", "notes", "--file", str(file), "--set", f"path={tmp_path / 'notes'}")
    assert await headwater("source", "check", "notes") == (0, "notes: ok. It answers. Entries: 1.\n")


async def test_export(headwater, app, grant, tmp_path):
    await app.catalog.clips.add(grant, entry("Kept", source="news"))
    await app.catalog.mint(grant, title="Note", markdown="x", allowed_urls=())
    assert (await headwater("export", "items", str(tmp_path / "out"), "--clips"))[1].startswith(
        "Wrote 1 item "
    )
    assert [file.match("2026-03-01-kept-*.md") for file in (tmp_path / "out").iterdir()] == [True]
    assert "<opml" in (await headwater("export", "opml"))[1]
