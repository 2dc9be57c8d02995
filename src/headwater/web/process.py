"""The server as a process, or as several that share one socket."""

import asyncio
import errno
import gc
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from headwater.app import App
from headwater.errors import Unavailable
from headwater.operations.logs import configure_logging
from headwater.settings import load_settings
from headwater.web.connection import BoundedConnection

_SHUTDOWN_SECONDS = 10

# Proxy headers and the access log are the application's. A proxy reuses an idle connection for
# up to a minute, and must not find it closed.
UVICORN_OPTIONS: dict[str, Any] = {
    "http": BoundedConnection,
    "log_config": None,
    "access_log": False,
    "proxy_headers": False,
    "server_header": False,
    "ws": "none",
    "timeout_keep_alive": 75,
    "timeout_graceful_shutdown": _SHUTDOWN_SECONDS,
}


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise Unavailable(
                f"Port {port} is already in use on {host}. Stop what uses it, or choose another with --port."
            ) from None
        raise Unavailable(f"Cannot listen on {host!r}, port {port}: {error}") from None
    # Connections inherit it. Without it, a body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(listener: socket.socket, workers: int) -> None:
    """Serves until SIGINT or SIGTERM, then finishes what is under way."""
    config = uvicorn.Config(
        f"{__name__}:worker",
        factory=True,
        lifespan="on",
        workers=workers,
        timeout_worker_healthcheck=60,
        **UVICORN_OPTIONS,
    )
    if workers > 1:
        with tempfile.TemporaryDirectory(prefix="headwater-metrics-") as metrics:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = metrics
            Multiprocess(config, [listener]).run()
        return
    # uvicorn raises the signal again once it has shut down.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: sys.exit(0))
    uvicorn.Server(config).run([listener])


def worker() -> ASGIApp:
    from headwater.web.server import create_app

    settings = load_settings()
    configure_logging(settings)
    # While a thread parses or indexes, a page waits this long after each system call.
    sys.setswitchinterval(0.0002)
    return create_app(App(settings), _lifespan)


@asynccontextmanager
async def _lifespan(app: App) -> AsyncIterator[None]:
    from headwater.background import working

    if parent := multiprocessing.parent_process():
        _stop_with(parent.sentinel)
    try:
        async with working(app):
            # What start-up made lives for good, so no collection need walk it again.
            gc.freeze()
            # An import makes objects by the million and hardly a cycle. Each collection stops every page.
            gc.set_threshold(20_000)
            yield
    finally:
        await app.close()


def _stop_with(sentinel: int) -> None:
    """A worker whose parent was killed would otherwise keep the port."""
    loop = asyncio.get_running_loop()

    def stop() -> None:
        loop.remove_reader(sentinel)
        signal.raise_signal(signal.SIGTERM)

    loop.add_reader(sentinel, stop)
