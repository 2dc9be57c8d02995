"""What a process does in the background: its kinds of job, and the routines that it repeats."""

import asyncio
from contextlib import AbstractAsyncContextManager
from functools import partial

from headwater.app import App
from headwater.catalog.enrich.embedding import BackgroundEmbedding
from headwater.catalog.watching import watch_arrivals
from headwater.jobs.kinds import JobKind, Routine, chore
from headwater.jobs.memory import MemoryReturn
from headwater.runs.agent.agent import Agent
from headwater.runs.digest import Digest
from headwater.runs.schedules import Schedules
from headwater.runs.sift.watcher import Watcher
from headwater.runs.worker import RunWorker
from headwater.sources.sync.full_texts import FullTexts


def working(app: App, *, serves: bool = True) -> AbstractAsyncContextManager[None]:
    """Executes runs while the block lasts. A server also polls, fires schedules and tidies."""
    worker = _run_worker(app)
    kinds, routines = _server_work(app) if serves else ([], [])
    return app.jobs.working([*worker.kinds, *kinds], [worker.routine, *routines], serves=serves)


def _run_worker(app: App) -> RunWorker:
    agent = Agent(app.tools, app.models)
    digest = Digest(app.settings, app.db, app.outbox, app.arrivals, app.catalog, app.models)
    modes = {
        "sift": app.sift.run,
        "preview": app.sift.preview,
        "agent": app.sift.in_place_of(agent.run),
        "ask": agent.ask,
        "digest": digest.run,
    }
    return RunWorker(app.run_services, app.runs, app.jobs, modes)


def _server_work(app: App) -> tuple[list[JobKind], list[Routine]]:
    embedding = BackgroundEmbedding(app.vectors, app.stories, app.jobs)
    schedules = Schedules(app.db, app.feeds, app.runs, app.jobs)
    routines = [
        watch_arrivals(app.catalog, embedding.after_arrivals, app.alerts.after_arrivals),
        Watcher(app.run_services, app.sift, app.runs, app.catalog, app.arrivals).routine,
        schedules.routine,
        *app.alerts.routines,
        Routine(partial(_poll, app), 0),
        Routine(FullTexts(app.db, app.config, app.catalog, app.articles).fetch_waiting, 5),
        MemoryReturn(app.db).routine,
        chore(app.vectors.tidy),
        chore(app.catalog.tidy),
        chore(app.sync.tidy),
        chore(app.verdicts.tidy),
        chore(app.access.tidy),
        chore(app.short_cursors.tidy),
        chore(app.runs.tidy),
        # Shrinking comes a little after the chores, whose deletions make the room.
        Routine(app.db.shrink, 3600, first_after_seconds=30),
    ]
    return [embedding.kind, schedules.kind, *app.alerts.kinds], routines


async def _poll(app: App) -> None:
    await app.subscriptions.registry.register_mirrors()
    await asyncio.sleep(await app.sync.poll_due())
