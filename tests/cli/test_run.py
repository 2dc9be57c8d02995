import asyncio
import json
import signal
from subprocess import PIPE

import pytest
from typer.testing import CliRunner

from headwater.cli.main import app as cli
from headwater.config.feed import Definition
from tests.support.model import calls, hangs, scripted_model
from tests.support.postgres import sqlite_only
from tests.support.runs import until
from tests.support.server import HEADWATER


@pytest.fixture(autouse=True)
async def feed(app, grant):
    await app.feeds.put(grant, "buy", Definition(prompt="Things worth buying"))


@pytest.fixture
def command(environment):
    async def command(*arguments):
        return await asyncio.to_thread(CliRunner().invoke, cli, arguments, env=environment)

    return command


@sqlite_only
async def test_without_a_server_the_command_executes_the_run_and_ctrl_c_cancels(
    serve, settings, environment, command
):
    def start():
        arguments = (HEADWATER, "run", "start", "buy", "--json")
        return asyncio.create_subprocess_exec(*arguments, env=environment, stdout=PIPE, stderr=PIPE)

    model = await scripted_model(serve, settings, hangs)
    process = await start()
    await until(lambda: model.requests)
    process.send_signal(signal.SIGINT)
    printed, progress = await process.communicate()
    assert (process.returncode, json.loads(printed)["status"]) == (130, "cancelled")
    assert progress.startswith(b"Run ") and b"Traceback" not in progress

    model.script = [calls(("search_items", {"query": "bicycle"})), "Nothing \x1b[2J found."]
    process = await start()
    run = json.loads((await process.communicate())[0])
    assert (process.returncode, run["status"]) == (0, "done")
    shown = (await command("run", "show", run["id"], "--turns")).output
    assert "Turn 1: scripted as agent" in shown and "found." in shown and "\x1b" not in shown


async def test_queueing_listing_cancelling_and_gates(command):
    queued = await command("run", "start", "buy", "--no-wait", "--json")
    assert "No server is running" in queued.stderr
    run_id = json.loads(queued.stdout)["id"]
    assert "cancelled" in (await command("run", "cancel", run_id)).output
    assert run_id in (await command("run", "list", "buy")).output
    assert "Closed feeds: buy" in (await command("run", "gate", "close", "--feed", "buy")).output
    gated = await command("run", "start", "buy", "--no-wait")
    assert (gated.exit_code, "gate open" in gated.output) == (1, True)
    assert "Closed feeds: none" in (await command("run", "gate", "open", "--feed", "buy")).output


async def test_backup_restore_and_doctor(command, environment, tmp_path):
    assert (await command("backup", str(tmp_path))).exit_code == 0
    environment |= {"HEADWATER_HOME": str(tmp_path / "new"), "HEADWATER_DATABASE_URL": ""}
    assert (await command("restore", str(*tmp_path.glob("headwater-*.zip")))).exit_code == 0
    examined = await command("doctor")
    assert examined.exit_code == 1
    assert "problem  feed buy: No model is configured" in examined.output
