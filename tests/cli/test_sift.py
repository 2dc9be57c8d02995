import asyncio
import json

import pytest
from typer.testing import CliRunner

from headwater.cli.main import app as commands
from headwater.errors import HeadwaterError
from tests.support.model import scripted_model
from tests.support.sifting import Sifting


@pytest.fixture
def headwater(environment):
    async def run(line, stdin=None, **variables):
        arguments = {"input": stdin, "env": environment | variables, "catch_exceptions": False}
        result = await asyncio.to_thread(CliRunner().invoke, commands, line.split(), **arguments)
        assert result.exit_code == 0, result.output
        return result.output

    return run


async def test_a_model_is_added_checked_and_removed(headwater, app, serve):
    server = await scripted_model(serve, None, "Yes")
    with pytest.raises(HeadwaterError, match="headwater model add"):
        await headwater("model check")
    added = await headwater(f"model add {server.base_url} --key -", "sk-hush\n")
    assert "default=scripted" in added
    assert server.headers[0]["Authorization"] == "Bearer sk-hush"
    listed = await headwater("model list")
    assert "agent, fast" in listed and "hush" not in listed
    assert "Cannot drive: " in await headwater("model check --max-context 512")
    assert not await app.models.can_drive_loop()
    assert "model use far" in await headwater(f"model add {server.base_url} --id far")
    assert "far serves agent." in await headwater("model use far --role agent")
    await headwater("model remove far")
    await headwater("model remove default")
    assert json.loads(await headwater("model list --json")) == []


async def test_verdicts_are_listed_corrected_and_cut(headwater, app, grant, serve):
    sifting = await Sifting().start(app, grant, serve)
    sifting.add("Lava reaches the sea")
    sifting.add("Bus fares \x1b[31mrise")
    await sifting.run()
    listed = await headwater("sift verdicts found")
    assert listed.index("picked") < listed.index("dropped") and "\x1b" not in listed
    (bus,) = json.loads(await headwater("sift verdicts found --dropped --json"))
    assert "Now picked" in await headwater(f"sift correct found {bus['id']} more")
    assert "0 more picked, 1 dropped" in await headwater("sift threshold found 1")
    assert await headwater("sift threshold found") == "1.0\n"
    assert await sifting.picks() == {bus["title"]}
    with pytest.raises(HeadwaterError, match="from 0 to 1"):
        await headwater("sift threshold found 7")
