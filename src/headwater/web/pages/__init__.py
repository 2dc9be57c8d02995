"""The web interface."""

from starlette.routing import BaseRoute

from headwater.app import App
from headwater.web.pages import assets
from headwater.web.pages.reading import routes as reading
from headwater.web.pages.reading import timeline
from headwater.web.pages.routing import page_route
from headwater.web.pages.settings import routes as settings
from headwater.web.pages.subscriptions import routes as subscriptions


def routes(app: App) -> list[BaseRoute]:
    return [
        page_route("/-/static/{name}", "public", assets.asset),
        *reading.routes(),
        *subscriptions.routes(),
        *settings.routes(),
    ]


def slug_routes(app: App) -> list[BaseRoute]:
    return [page_route("/{slug}", "feeds:read", timeline.timeline)]
