"""The JSON API under /api/v1."""

from functools import cache

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute

from headwater.app import App
from headwater.web.api import (
    catch_up,
    feeds,
    items,
    mutes,
    read_state,
    reading,
    runs,
    subscriptions,
    verdicts,
)
from headwater.web.api.calls import PREFIX
from headwater.web.api.description import Json, describe
from headwater.web.problems import json_response
from headwater.web.routing import route

# `POST page` comes first, as routes are tried in order.
GROUPS = [
    module.call
    for module in (reading, read_state, catch_up, mutes, feeds, subscriptions, items, runs, verdicts)
]


def routes(app: App) -> list[BaseRoute]:
    calls = [call.route() for group in GROUPS for call in group.declared]
    return [*calls, route(f"{PREFIX}openapi.json", openapi, needs="public")]


@cache
def document() -> Json:
    return describe(GROUPS)


async def openapi(request: Request, app: App, grant: None) -> Response:
    return json_response(document())
