"""The processes that a benchmark needs, its clocks, and its table."""

import asyncio
import json
import os
import re
import statistics
import sys
import tempfile
import time
import uuid
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import psutil
import psycopg

HEADWATER = str(Path(sys.executable).with_name("headwater"))
CALLERS = 10


@dataclass
class Bench:
    http: aiohttp.ClientSession
    upstream: str
    postgres: str | None
    soak_minutes: float

    def report(self, work, ours, unit, target=None, peer=None):
        """`peer` is (name, figure). With a peer, `target` is a ratio to it; otherwise it is a figure."""
        line = f"{work:<62}{ours:>9.4g} {unit:<3}"
        measured = ours / peer[1] if peer else ours
        if peer:
            line += f" {measured:.2f} x {peer[0]} ({peer[1]:.3g} {unit})"
        if target is not None:
            line += f"  target {target:g}{' x' if peer else ''}: {'met' if measured <= target else 'MISSED'}"
        print(line, flush=True)

    async def upstream_requests(self, kind):
        async with self.http.get(f"{self.upstream}/requests") as reply:
            return (await reply.json()).get(kind, 0)

    def addresses(self, count):
        return [f"{self.upstream}/feeds/{number}" for number in range(count)]


class Server:
    def __init__(self, bench, environment, base, token):
        self.environment, self.base, self.token = environment, base, token
        self._bench = bench
        self.process = self.startup = None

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

    def _family(self):
        return [self.process, *self.process.children(recursive=True)]

    def cpu(self):
        """Seconds, with its child processes, and PostgreSQL's if that runs on this machine."""
        processes = self._family()
        if self._bench.postgres:
            processes += [p for p in psutil.process_iter(["name"]) if p.info["name"] == "postgres"]
        return sum(sum(process.cpu_times()[:4]) for process in processes if process.is_running())

    def megabytes(self):
        return sum(process.memory_info().rss for process in self._family()) / 2**20

    async def settle(self):
        """Waits for background work to end."""
        while True:
            before = self.cpu()
            await asyncio.sleep(0.5)
            if self.cpu() - before < 0.06:
                return

    async def cost(self, call, times=500):
        """Milliseconds of the server's CPU for one call: the median of three rounds.

        Several callers keep the server awake, as the peer's loop keeps the peer.
        """

        async def caller():
            for _ in range(times // CALLERS):
                await call()

        rounds = []
        await call()
        for _ in range(3):
            before = self.cpu()
            await asyncio.gather(*(caller() for _ in range(CALLERS)))
            rounds.append((self.cpu() - before) / times * 1000)
        return statistics.median(rounds)


async def seconds(awaitable):
    began = time.perf_counter()
    await awaitable
    return time.perf_counter() - began


async def latency(call, times=21):
    """Median milliseconds."""
    return statistics.median([await seconds(call()) for _ in range(times)]) * 1000


def percentile(values, share):
    return sorted(values)[min(int(len(values) * share), len(values) - 1)]


async def output(*command, **options):
    process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE, **options)
    printed, _ = await process.communicate()
    assert process.returncode == 0, command
    return printed.decode()


@asynccontextmanager
async def started(*command, **options):
    process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE, **options)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
        await process.wait()


@contextmanager
def _database(postgres):
    if not postgres:
        yield ""
        return
    name = f"bench_{uuid.uuid4().hex}"
    with psycopg.connect(f"{postgres}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        try:
            yield f"{postgres}/{name}"
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@asynccontextmanager
async def server(bench):
    """`headwater serve` on a new home, idle."""
    with tempfile.TemporaryDirectory() as folder, _database(bench.postgres) as url:
        home = Path(folder)
        for path, document in {
            "sources/rss": "protocol: rss\nallowPrivateHosts: 127.0.0.1",
            "sources/live": f"protocol: ode\nbaseUrl: {bench.upstream}/0",
            "sources/slow": f"protocol: ode\nbaseUrl: {bench.upstream}/200",
            "models/instant": f"baseUrl: {bench.upstream}/v1\nroles: {{default: instant}}",
        }.items():
            (home / path).parent.mkdir(exist_ok=True)
            (home / f"{path}.yaml").write_text(document)
        environment = os.environ | {
            "HEADWATER_HOME": folder,
            "HEADWATER_DATABASE_URL": url,
            "HEADWATER_CALLS_PER_MINUTE": "10000000",
        }
        token = (await output(HEADWATER, "token", "create", "bench", env=environment)).strip()
        began = time.perf_counter()
        with (home / "log").open("w") as log:
            async with started(HEADWATER, "serve", "--port", "0", env=environment, stderr=log) as process:
                base = re.search(r"http://[\d.:]+", (await process.stdout.readline()).decode())
                assert base, (home / "log").read_text()
                running = Server(bench, environment, base[0], token)
                await running.raw("GET", "/up")
                running.startup = time.perf_counter() - began
                running.process = psutil.Process(process.pid)
                await running.settle()
                yield running
