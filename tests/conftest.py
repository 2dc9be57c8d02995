import asyncio
import ipaddress
import itertools
import os
import shutil
import signal
import socket
import time
import uuid
from contextlib import contextmanager
from types import SimpleNamespace

import psycopg
import pytest
from aiohttp import web
from hypothesis import settings as hypothesis_settings

from headwater import clock
from headwater.app import open_app
from headwater.net.client import Http
from headwater.settings import Settings
from headwater.store.database import SQLITE_FILE
from headwater.store.schema import open_database

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

# A suite started in the background ignores Ctrl-C, and the commands that it tests would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# A test that asks for the embedded models finds them in the hub's cache, and never downloads them.
os.environ["HF_HUB_OFFLINE"] = "1"


def pytest_collection_modifyitems(config, items):
    """The pass on PostgreSQL repeats the tests that use a database. A few apply to one kind only."""
    database = "postgresql" if os.environ.get("HEADWATER_TEST_POSTGRES") else "sqlite"

    def applies(item):
        if only := item.get_closest_marker("only_on"):
            return only.args[0] == database
        return database == "sqlite" or "database_url" in item.fixturenames

    config.hook.pytest_deselected(items=[item for item in items if not applies(item)])
    items[:] = filter(applies, items)


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """No test resolves a name or reaches an address outside this machine."""
    resolve, connect = socket.getaddrinfo, socket.socket.connect

    def is_local(host):
        try:
            return host in (None, "localhost") or ipaddress.ip_address(host).is_loopback
        except ValueError:
            return False

    def local_resolve(host, *args, **kwargs):
        if not is_local(host):
            raise socket.gaierror(socket.EAI_NONAME, "tests stay on loopback")
        return resolve(host, *args, **kwargs)

    def local_connect(self, address):
        if isinstance(address, tuple) and not is_local(address[0]):
            raise OSError("tests stay on loopback")
        return connect(self, address)

    monkeypatch.setattr(socket, "getaddrinfo", local_resolve)
    monkeypatch.setattr(socket.socket, "connect", local_connect)


@contextmanager
def postgres_database(template="template1"):
    """None for SQLite; a new database if HEADWATER_TEST_POSTGRES names a server."""
    server = os.environ.get("HEADWATER_TEST_POSTGRES")
    if not server:
        yield None
        return
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
    yield f"{server}/{name}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="session")
def migrated(tmp_path_factory):
    """Tests that ask for `app` start from a copy of this, as migrating takes longer than most of them."""
    with postgres_database() as url:
        settings = Settings(home=tmp_path_factory.mktemp("migrated"), database_url=url)
        open_database(settings).engine.dispose()
        yield settings


@pytest.fixture
def starts_migrated(request):
    return "app" in request.fixturenames


@pytest.fixture
def database_url(migrated, starts_migrated):
    copies = migrated.database_url and starts_migrated
    with postgres_database(migrated.database_url.rpartition("/")[2] if copies else "template1") as url:
        yield url


@pytest.fixture
def settings(tmp_path, database_url, migrated, starts_migrated):
    home = tmp_path / "home"
    (home / "sources").mkdir(parents=True)
    if starts_migrated and not database_url:
        shutil.copy(migrated.home / SQLITE_FILE, home)
    (home / "sources" / "rss.yaml").write_text("protocol: rss\nallowPrivateHosts: 127.0.0.1\n")
    # On a busy machine, a page would otherwise go out without a stream that is only slow.
    return Settings(home=home, database_url=database_url, embedded_models=False, page_deadline=30)


@pytest.fixture
def environment(settings):
    """For a `headwater` process on this test's home."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("HEADWATER_")}
    return {
        **inherited,
        "HEADWATER_HOME": str(settings.home),
        "HEADWATER_DATABASE_URL": settings.database_url or "",
        "HEADWATER_EMBEDDED_MODELS": str(settings.embedded_models),
    }


@pytest.fixture
async def app(settings):
    async with open_app(settings) as opened:
        yield opened


@pytest.fixture
async def grant(app):
    return await app.access.grants.operator("default")


@pytest.fixture
async def http():
    client = Http()
    yield client
    await client.close()


@pytest.fixture
async def serve():
    """`await serve(handler)` answers every request with an aiohttp handler, and gives the base URL."""
    runners = []

    async def start(handler, host="127.0.0.1"):
        application = web.Application(client_max_size=2**26)
        application.router.add_route("*", "/{path:.*}", handler)
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.01, handler_cancellation=True)
        await runner.setup()
        runners.append(runner)
        await web.TCPSite(runner, host, 0).start()
        return f"http://{host}:{runner.addresses[0][1]}"

    yield start
    await asyncio.gather(*(runner.cleanup() for runner in runners))


@pytest.fixture
def still_clock(monkeypatch):
    """`headwater.clock` gains a microsecond at each look, so no wait and no day ends by itself."""
    ticks = itertools.count(time.time_ns(), 1000)
    monkeypatch.setattr(clock, "time", SimpleNamespace(time_ns=ticks.__next__))


@pytest.fixture
def advance(monkeypatch):
    """`advance(seconds)` moves `headwater.clock` ahead."""
    real, ahead = clock.now, [0]
    monkeypatch.setattr(clock, "now", lambda: real() + ahead[0])

    def move(seconds):
        ahead[0] += int(seconds * clock.SECOND)

    return move
