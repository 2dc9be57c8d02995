"""/up for a load balancer, and /metrics for Prometheus."""

import asyncio
import os

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, REGISTRY, CollectorRegistry, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from sqlalchemy import select
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute

from headwater.access.grant import Grant
from headwater.access.granting import DEFAULT_PROJECT
from headwater.app import App
from headwater.errors import Forbidden, Unavailable
from headwater.web.routing import route


def routes(app: App) -> list[BaseRoute]:
    return [route("/metrics", metrics, needs="admin"), route("/up", up, needs="public")]


async def up(request: Request, app: App, grant: None) -> Response:
    try:
        await app.db.scalar(select(1))
    except Unavailable:
        # The cause names the database's host, and anyone may call this.
        raise Unavailable("The database is not available.", retry_after=2) from None
    return PlainTextResponse("ok\n")


async def metrics(request: Request, app: App, grant: Grant) -> Response:
    if not grant.operator and grant.project != DEFAULT_PROJECT:
        raise Forbidden(f"The metrics cover every project, so they need an admin of `{DEFAULT_PROJECT}`.")
    registry = REGISTRY
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        registry = CollectorRegistry()
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return Response(await asyncio.to_thread(generate_latest, registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
