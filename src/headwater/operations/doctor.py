"""Finding what is wrong with an installation. It asks only the servers that someone has configured."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from importlib.util import find_spec
from typing import Literal, NamedTuple

from sqlalchemy import Connection, exc, func, select

from headwater import clock
from headwater.access.grant import Grant
from headwater.access.keyring import KEY_FILE
from headwater.app import App, open_app
from headwater.config.documents import Document, convert
from headwater.config.feed import Feed
from headwater.errors import Conflict, HeadwaterError
from headwater.inference.endpoint import Endpoint, ModelDocument, Refusal
from headwater.operations.configuration import check_settings
from headwater.settings import Settings
from headwater.store.database import SQLITE_FILE
from headwater.store.tables.catalog import items
from headwater.store.tables.feeds import feeds
from headwater.store.tables.runs import runs, workers
from headwater.store.tables.subscriptions import polls

MIN_FREE_BYTES = 200 * 2**20
MAX_CLOCK_ERROR = 5 * clock.MINUTE
_LOCK_SECONDS = 5

_RESTORE = "Run `headwater restore --force FILE` with your latest backup."


class Finding(NamedTuple):
    level: Literal["ok", "note", "problem"]
    subject: str
    message: str


async def examine(settings: Settings) -> AsyncIterator[Finding]:
    yield await _check("settings", partial(_settings, settings))
    yield await _check("home", partial(_home, settings))
    if not settings.home.is_dir():
        return
    try:
        async with open_app(settings) as app:
            yield (database := await _check("database", partial(_database, app)))
            if database.level == "ok":
                async for finding in _installation(app):
                    yield finding
    except (HeadwaterError, exc.DatabaseError) as error:
        yield Finding("problem", "database", _explain(error, settings))


def _explain(error: HeadwaterError | exc.DatabaseError, settings: Settings) -> str:
    cause = error if isinstance(error, exc.DatabaseError) else error.__cause__
    if not isinstance(cause, exc.DatabaseError):
        return str(error)
    reason = str(cause.orig).strip().partition("\n")[0]
    if settings.database_url:
        cure = (
            "Start PostgreSQL, create the database with its user as owner, or correct HEADWATER_DATABASE_URL."
        )
    elif isinstance(cause, exc.OperationalError):
        cure = f"Give this user the right, and the room, to write {SQLITE_FILE}."
    else:
        cure = f"{SQLITE_FILE} is damaged. {_RESTORE}"
    return f"It cannot be used: {reason}. {cure}"


async def _installation(app: App) -> AsyncIterator[Finding]:
    await app.access.grants.operator()
    yield await _check("key", partial(_key, app))
    yield await _check("clock", partial(app.db.read, _clock))
    if await app.jobs.are_served():
        yield Finding("ok", "server", "It is running.")
    else:
        yield Finding("note", "server", "None is running, so no schedule fires. Start `headwater serve`.")
    models = {model.id: model for model in reversed(await app.documents.list("model", None))}
    for id, document in sorted(models.items()):
        yield await _check(f"model {id}", partial(_model, app, document))
    if not models:
        yield Finding("note", "models", "There is none. Agent feeds need one: see `headwater model add`.")
    if app.settings.embedded_models and (lacking := [n for n in ("onnx", "onnxruntime") if not find_spec(n)]):
        yield Finding(
            "note",
            "built-in models",
            f"They cannot run without {' and '.join(lacking)}, so sentences, stories and search go by words "
            "alone. Use a Python and a system that onnxruntime supports, or see `headwater model add`.",
        )
    projects = await app.access.projects.list()
    for project in projects:
        try:
            async for finding in _project(app, await app.access.grants.operator(project.name)):
                prefix = f"{project.name}: " if len(projects) > 1 else ""
                yield finding._replace(subject=prefix + finding.subject)
        except HeadwaterError as error:
            yield Finding("problem", f"project {project.name}", error.message)


async def _project(app: App, grant: Grant) -> AsyncIterator[Finding]:
    sources = [s for s in await app.sources.describe(grant, ask=False) if s.location != "built-in"]
    for source in sources:
        for warning in source.warnings:
            yield Finding("note", f"source {source.id}", warning)
        if source.error:
            yield Finding("problem", f"source {source.id}", source.error)
    usable = [source.id for source in sources if source.enabled and not source.error]
    for check in await asyncio.gather(*(app.sources.check(grant, id) for id in usable)):
        yield Finding("ok" if check.ok else "problem", f"source {check.id}", check.message)
    for stream in await app.sync.health(grant, activity=False):
        if stream.error and stream.next_try:
            level: Literal["note", "problem"] = "note" if stream.kind == "DELAYED" else "problem"
            yield Finding(level, f"stream {stream.title} ({stream.alias})", stream.error)
    for feed in await app.feeds.list(grant):
        async for finding in _feed(app, grant, feed):
            yield finding
    gates, budget = await app.runs.gates.closed(grant), await app.runs.budget(grant)
    for option, name in [*(("--kind", k) for k in gates.kinds), *(("--feed", f) for f in gates.feeds)]:
        yield Finding(
            "note", f"gate {name}", f"It is closed. Open it: `headwater run gate open {option} {name}`."
        )
    for require in (budget.require_run, budget.require_tokens):
        try:
            require()
        except HeadwaterError as error:
            yield Finding("problem", "budget", error.message)


async def _feed(app: App, grant: Grant, feed: Feed) -> AsyncIterator[Finding]:
    needs: list[Callable[[], Awaitable[object]]] = [
        partial(app.sources.get, grant.project_id, source)
        for source in dict.fromkeys(stream.source for stream in feed.definition.streams)
    ]
    if feed.mode == "agent":
        needs.append(partial(app.models.for_role, "agent"))
    if feed.mode:
        needs.append(partial(app.access.grants.for_owner, grant.project_id, feed.owner))
    if feed.definition.webhook:
        needs.append(partial(app.channels.destination, grant, feed.definition.webhook))
    for need in needs:
        try:
            await need()
        except HeadwaterError as error:
            yield Finding("problem", f"feed {feed.slug}", error.message)
    if failure := await app.outbox.failure(grant, feed):
        yield Finding("problem", f"feed {feed.slug}", f"Its alerts are waiting. {failure.message}")
    for run in await app.runs.list(grant, feed.slug, 1, kinds=[feed.mode]) if feed.mode else ():
        if run.status == "failed":
            again = f"Try again with `headwater run start {feed.slug}`."
            yield Finding("note", f"feed {feed.slug}", f"Its last run failed. {run.outcome} {again}")


async def _check(subject: str, check: Callable[[], Awaitable[str]]) -> Finding:
    try:
        return Finding("ok", subject, await check())
    except HeadwaterError as error:
        return Finding("problem", subject, error.message)


async def _settings(settings: Settings) -> str:
    check_settings(settings)
    return "They are valid."


async def _home(settings: Settings) -> str:
    home = settings.home
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=home, buffering=0) as file:
            file.write(b"test")
    except OSError as error:
        raise Conflict(
            f"Cannot write in {home}: {error.strerror}. Correct that, or name another with HEADWATER_HOME."
        ) from None
    free = shutil.disk_usage(home).free
    if free < MIN_FREE_BYTES:
        raise Conflict(f"Only {free // 2**20} MB are free in {home}. Make room, or set keepDays on a source.")
    return f"{home}, with {free / 2**30:.1f} GB free."


async def _database(app: App) -> str:
    if not app.db.is_sqlite:
        version = await app.db.read(lambda c: c.exec_driver_sql("SHOW server_version").scalar())
        if await app.db.read(lambda c: c.exec_driver_sql("SHOW transaction_read_only").scalar()) == "on":
            raise Conflict(
                "PostgreSQL is read-only, so nothing can be stored. Is it a standby, or is it full?"
            )
        return f"PostgreSQL {version}."
    verdict = await app.db.read(lambda c: c.exec_driver_sql("PRAGMA quick_check(1)").scalar())
    if verdict != "ok":
        raise Conflict(f"{SQLITE_FILE} is damaged. {_RESTORE}")
    if await asyncio.to_thread(app.db.is_locked, _LOCK_SECONDS):
        raise Conflict(
            f"Another program has locked {SQLITE_FILE}, so nothing can be stored. End that program."
        )
    return "SQLite, and its file is sound."


def _clock(connection: Connection) -> str:
    now = clock.now()
    if connection.dialect.name != "sqlite":
        theirs = clock.to_micros(connection.execute(select(func.now())).scalar_one())
        if abs(theirs - now) > MAX_CLOCK_ERROR:
            raise Conflict(
                f"It says {_time(now)}, and PostgreSQL's says {_time(theirs)}. Correct the wrong one."
            )
    stamps = (polls.c.turn_at, items.c.arrived_at, feeds.c.updated_at, runs.c.created_at, workers.c.seen_at)
    latest = max(connection.scalar(select(func.max(stamp))) or 0 for stamp in stamps)
    if latest > now + MAX_CLOCK_ERROR:
        raise Conflict(
            f"It says {_time(now)}, but something was stored at {_time(latest)}. If the clock is behind, "
            "correct it now, or new entries get wrong dates. If it is right, it was ahead for a while."
        )
    return "No stored time lies in the future."


def _time(micros: int) -> str:
    return clock.from_micros(micros).strftime("%Y-%m-%d %H:%M UTC")


async def _key(app: App) -> str:
    app.access.keyring.check()
    await app.access.secrets.check_key()
    path = app.settings.home / KEY_FILE
    if os.name == "posix" and path.exists() and path.stat().st_mode & 0o044:
        raise Conflict(f"Other users may read {path}. Run `chmod 600` on it.")
    return f"{app.access.keyring.origin} opens every stored secret."


async def _model(app: App, document: Document) -> str:
    given = convert(document, ModelDocument)
    endpoint = Endpoint(document.id, given, app.http, partial(app.access.secrets.resolve, level=None))
    try:
        offered = await endpoint.offered()
    except Refusal as refusal:
        if refusal.http_status not in (404, 405):
            raise
        return "It answers, but lists no models. Try it with `headwater model check`."
    # llama.cpp serves its one model under any name.
    missing = {name for name in given.roles.values() if not {name, f"{name}:latest"} & offered.keys()}
    if missing and not any(name.endswith(".gguf") for name in offered):
        raise Conflict(
            f"The server does not list {', '.join(sorted(missing))}. "
            f"Load it there, or correct `roles` in {document.label}."
        )
    return "It answers."
