"""The processes that a benchmark needs, its clocks, and its table."""

import asyncio
import copy
import json
import os
import re
import resource
import statistics
import sys
import tempfile
import time
import uuid
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import aiohttp
import psutil
import psycopg

HEADWATER = str(Path(sys.executable).with_name("headwater"))
CALLERS = 10
MOST_GROWTH = 1.5
_IDLE_MILLISECONDS = 200


@dataclass
class Bench:
    http: aiohttp.ClientSession
    upstream: str
    postgres: str | None
    soak_minutes: float
    aged_items: int

    def report(self, work, ours, unit, target=None, peer=None, tenth=None):
        """`peer` is (name, figure). With a peer, `target` is a ratio to it; otherwise it is a figure.

        `tenth` is the figure on a tenth of the archive.
        """
        line = f"{work:<62}{ours:>9.4g} {unit:<3}"
        measured = ours / peer[1] if peer else ours
        if peer:
            line += f" {measured:.2f} x {peer[0]} ({peer[1]:.3g} {unit})"
        if target is not None:
            line += f"  target {target:g}{' x' if peer else ''}: {'met' if measured <= target else 'MISSED'}"
        if tenth:
            line += f"  {ours / tenth:.2f} x a tenth's ({tenth:.3g})"
            line += ": MISSED" * (ours > MOST_GROWTH * tenth)
        print(line, flush=True)

    def report_both(self, work, ours, target=None, peer=None):
        """Of a `Took`. On a busy machine, only its CPU says much."""
        for n, label in enumerate((work, "  its CPU")):
            self.report(label, ours[n], "s", target, peer and (peer[0], peer[1][n]))

    async def upstream_requests(self, kind):
        async with self.http.get(f"{self.upstream}/requests") as reply:
            return (await reply.json()).get(kind, 0)

    def addresses(self, count):
        return [f"{self.upstream}/feeds/{number}" for number in range(count)]


class Took(NamedTuple):
    """In seconds."""

    clock: float
    cpu: float


class Server:
    """A server under test. Its processor time includes PostgreSQL's for its database."""

    def __init__(self, bench, base, token, process, database, environment=None):
        self.environment, self.base, self.token, self.process = environment, base, token, process
        self._bench, self._database = bench, database
        self._spent = {}
        self.startup = None

    def as_person(self, token):
        other = copy.copy(self)
        other.token = token
        return other

    async def raw(self, method, path, body=None, headers=None, **options):
        headers = {"Authorization": f"Bearer {self.token}", "Accept-Encoding": "identity", **(headers or {})}
        async with self._bench.http.request(
            method, self.base + path, json=body, headers=headers, **options
        ) as reply:
            content = await reply.read()
            assert reply.status < 300, (path, reply.status, content[:300])
            return content

    async def api(self, method, path, body=None, **options):
        return json.loads(await self.raw(method, f"/api/v1/{path}", body, **options))

    async def page(self, **request):
        return await self.api("POST", "page", request)

    async def save(self, slug, source, selectors, **fields):
        streams = [{"source": source, "selector": str(selector)} for selector in selectors]
        await self.api("PUT", f"feeds/{slug}", {"streams": streams, **fields})

    async def tool(self, name, **arguments):
        call = {"method": "tools/call", "params": {"name": name, "arguments": arguments}}
        headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-06-18"}
        answer = json.loads(await self.raw("POST", "/mcp", {"jsonrpc": "2.0", "id": 1, **call}, headers))
        assert not answer["result"].get("isError"), answer

    def cpu(self):
        """Seconds, by Linux's clock of each process, without the processes of the built-in models."""
        pids = [self.process.pid]
        if self._database:
            pids += (pid for (pid,) in self._database.backends())
        for pid in pids:
            with suppress(OSError):
                self._spent[pid] = time.clock_gettime(~pid << 3 | 2)
        return sum(self._spent.values())

    def megabytes(self, *, with_models=False):
        family = [self.process, *(self.process.children(recursive=True) if with_models else ())]
        return sum(process.memory_info().rss for process in family) / 2**20

    async def settle(self):
        """Waits for background work to end. Some of it begins only after a few quiet seconds."""
        while await self.cost_alone(lambda: asyncio.sleep(5), 1) > _IDLE_MILLISECONDS:
            pass

    async def cost(self, call, times=500):
        """Milliseconds of the server's CPU for one call: the median of five rounds.

        Several callers keep the server awake, as the peer's loop keeps the peer.
        """

        async def caller():
            for _ in range(each):
                await call()

        rounds, each = [], max(times // CALLERS // 5, 1)
        await call()
        for _ in range(5):
            before = self.cpu()
            await asyncio.gather(*(caller() for _ in range(CALLERS)))
            rounds.append((self.cpu() - before) / (each * CALLERS) * 1000)
        return statistics.median(rounds)

    async def cost_alone(self, call, times=15, *, after=None):
        """Median milliseconds of the server's CPU for a call by itself, each time following `after`."""
        costs = []
        for _ in range(times):
            if after:
                await after()
            before = self.cpu()
            await call()
            costs.append((self.cpu() - before) * 1000)
        return statistics.median(costs)


async def seconds(awaitable):
    began = time.perf_counter()
    await awaitable
    return time.perf_counter() - began


def percentile(values, share):
    return sorted(values)[min(int(len(values) * share), len(values) - 1)]


async def output(*command, **options):
    process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE, **options)
    printed, _ = await process.communicate()
    assert process.returncode == 0, command
    return printed.decode()


async def timed_command(*command, times=1, **options):
    """The medians of what it took."""
    runs = []
    for _ in range(times):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        clock = await seconds(output(*command, **options))
        runs.append((clock, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before))
    return Took(*map(statistics.median, zip(*runs, strict=True)))


@asynccontextmanager
async def started(*command, **options):
    process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE, **options)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
        await process.wait()


class Postgres(NamedTuple):
    connection: psycopg.Connection
    url: str

    def backends(self):
        name = self.url.rpartition("/")[2]
        return self.connection.execute("SELECT pid FROM pg_stat_activity WHERE datname = %s", [name])


@contextmanager
def new_database(postgres, template="template1"):
    if not postgres:
        yield None
        return
    name = f"bench_{uuid.uuid4().hex}"
    with psycopg.connect(f"{postgres}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        try:
            yield Postgres(connection, f"{postgres}/{name}")
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


def set_up(bench, home, database_url):
    """Writes the home's documents, and returns the environment of its commands."""
    for path, document in {
        "sources/rss": "protocol: rss\nallowPrivateHosts: 127.0.0.1",
        "sources/live": f"protocol: ode\nbaseUrl: {bench.upstream}/0",
        "sources/slow": f"protocol: ode\nbaseUrl: {bench.upstream}/200",
        "models/instant": f"baseUrl: {bench.upstream}/v1\nroles: {{default: instant}}",
    }.items():
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / f"{path}.yaml").write_text(document)
    return os.environ | {
        "HEADWATER_HOME": str(home),
        "HEADWATER_DATABASE_URL": database_url or "",
        "HEADWATER_CALLS_PER_MINUTE": "10000000",
    }


@asynccontextmanager
async def serving(bench, home, database, *, models):
    """`headwater serve`, idle. With `models`, it embeds what arrives, as it does by default."""
    environment = set_up(bench, home, database and database.url)
    environment["HEADWATER_EMBEDDED_MODELS"] = str(models).lower()
    token = (await output(HEADWATER, "token", "create", uuid.uuid4().hex, env=environment)).strip()
    began = time.perf_counter()
    with (home / "log").open("w") as log:
        async with started(HEADWATER, "serve", "--port", "0", env=environment, stderr=log) as process:
            base = re.search(r"http://[\d.:]+", (await process.stdout.readline()).decode())
            assert base, (home / "log").read_text()
            running = Server(bench, base[0], token, psutil.Process(process.pid), database, environment)
            await running.raw("GET", "/up")
            running.startup = Took(time.perf_counter() - began, running.cpu())
            await running.settle()
            yield running


@asynccontextmanager
async def server(bench, *, models=False):
    """A server on a new home."""
    with tempfile.TemporaryDirectory() as folder, new_database(bench.postgres) as database:
        async with serving(bench, Path(folder), database, models=models) as running:
            yield running
