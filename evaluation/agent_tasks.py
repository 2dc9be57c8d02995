"""Ten small tasks for the `agent` model, each through a real run in a scratch home.

The stories and their labels are model-written. A task is solved when the feed ends up holding exactly the
wanted stories or, for a written task, one note with the wanted words.
"""

import argparse
import asyncio
import json
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from xml.sax.saxutils import escape

from aiohttp import web

from headwater.app import App, open_app
from headwater.config.feed import Definition
from headwater.inference.endpoint import LoopSkill
from headwater.inference.service import Models
from headwater.runs.agent.agent import Agent
from headwater.runs.execution import execute
from headwater.settings import Settings
from headwater.timeline.entry import Stream

STORIES = {
    "Island ferry cancelled": "Ice stops tomorrow's ferry crossing to the island.",
    "North ferry on time": "The ferry keeps to its timetable all week.",
    "Earthquake shakes Chile": "A strong earthquake damaged houses near Valparaiso.",
    "Tremor felt in Tokyo": "A small earthquake stopped trains in Japan for an hour.",
    "Oil price climbs": "Crude oil rose after exporters cut their output.",
    "Olive oil cake": "A recipe with oranges, flour and olive oil.",
    "Lentil soup in 20 minutes": "An easy recipe for cold evenings.",
    "Python 3.15 released": "The programming language gets faster imports.",
    "Python escapes from zoo": "Keepers found the snake under a parked car.",
    "Headphones at half price": "A sale cuts the wireless model to 40 dollars.",
    "Rovers win the cup": "A late goal decided the football final.",
    "Tennis final postponed": "Rain stopped play in the second set.",
    "Central bank raises rates": "Interest rates go up to slow inflation.",
    "Probe lands on Mars": "The spacecraft sent its first pictures.",
    "Council closes Mill Bridge": "The bridge is shut for repairs until June.",
    "New measles vaccine approved": "Doctors can offer it from the autumn.",
}


@dataclass(frozen=True)
class Task:
    sentence: str
    picks: tuple[str, ...] = ()
    # What the note must mention, if the task asks for one.
    note: str | None = None


TASKS = (
    Task("Find news about earthquakes", ("Earthquake shakes Chile", "Tremor felt in Tokyo")),
    Task("Ferry crossings that are cancelled", ("Island ferry cancelled",)),
    Task("Collect recipes", ("Olive oil cake", "Lentil soup in 20 minutes")),
    Task("The Python programming language", ("Python 3.15 released",)),
    Task("Oil as a commodity, not cooking", ("Oil price climbs",)),
    Task("Find me things worth buying", ("Headphones at half price",)),
    Task("Sports news", ("Rovers win the cup", "Tennis final postponed")),
    Task("Anything about space exploration", ("Probe lands on Mars",)),
    Task("News about volcanoes"),
    Task("Write a short note on how long Mill Bridge is closed", note="June"),
)
WAYS: dict[LoopSkill, str] = {"free": "the model alone", "led": "led by code"}


@asynccontextmanager
async def _stocked_home() -> AsyncIterator[App]:
    items = "".join(
        f"<item><title>{escape(title)}</title><link>https://paper.example/{number}</link>"
        f"<description>{escape(text)}</description></item>"
        for number, (title, text) in enumerate(STORIES.items())
    )

    async def paper(request: web.BaseRequest) -> web.Response:
        text = f'<rss version="2.0"><channel><title>Paper</title>{items}</channel></rss>'
        return web.Response(text=text, content_type="application/rss+xml")

    publisher = web.ServerRunner(web.Server(paper))
    await publisher.setup()
    await web.TCPSite(publisher, "127.0.0.1", 0).start()
    try:
        with tempfile.TemporaryDirectory() as home:
            Path(home, "sources").mkdir()
            Path(home, "sources", "rss.yaml").write_text("protocol: rss\nallowPrivateHosts: 127.0.0.1\n")
            async with open_app(Settings(home=Path(home))) as app:
                grant = await app.access.grants.operator("default")
                stream = Stream("rss", f"http://127.0.0.1:{publisher.addresses[0][1]}/")
                await app.feeds.put(grant, "paper", Definition(streams=(stream,)))
                await app.tools.call(grant, "feed_read", {"feed": "paper"})
                yield app
    finally:
        await publisher.cleanup()


async def _attempt(app: App, models: Models, task: Task) -> tuple[bool, str]:
    grant = await app.access.grants.operator("default")
    await app.feeds.put(grant, "task", Definition(prompt=task.sentence, mode="agent"))
    run = await app.runs.start(grant, "task")
    await execute(app.run_services, {"agent": Agent(app.tools, models).run}, run.id, "evaluation")
    run = await app.runs.get(grant, run.id, turns=False)
    held = json.loads((await app.tools.call(grant, "feed_read", {"feed": "task"})).text)["entries"]
    picks = {row["title"] for row in held if row["origin"] != "minted"}
    notes = [row.get("teaser", "") for row in held if row["origin"] == "minted"]
    if task.note:
        solved = len(notes) == 1 and task.note in notes[0]
    else:
        solved = picks == set(task.picks) and not notes
    return solved and run.status == "done", f"{run.coverage}. {run.outcome}"


async def print_table(models: Models, ways: list[LoopSkill]) -> None:
    if not (model := await models.find("agent")):
        print("\nSkipped the agent tasks: no model has the role agent.")
        return
    print(f"\nAgent tasks for {model.name}. Model-labelled.\n")
    print("| Way | Task | Solved | Seconds | Run |\n|---|---|---|---|---|")
    for way in ways:
        model.loop, total = way, 0
        for task in TASKS:
            began = time.monotonic()
            # Each task has a home of its own, so that none finds what another wrote.
            async with _stocked_home() as app:
                solved, told = await _attempt(app, models, task)
            total += solved
            seconds = time.monotonic() - began
            print(
                f"| {way} | {task.sentence} | {'yes' if solved else 'no'} | {seconds:.0f} | {told} |",
                flush=True,
            )
        print(f"| **{WAYS[way]}** | | **{total} of {len(TASKS)}** | | |", flush=True)


async def _main(ways: list[LoopSkill]) -> None:
    async with open_app() as app:
        await print_table(app.models, ways)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m evaluation.agent_tasks", description=__doc__)
    parser.add_argument("--way", action="append", choices=WAYS, help="only this way; may be repeated")
    asyncio.run(_main(parser.parse_args().way or list(WAYS)))
