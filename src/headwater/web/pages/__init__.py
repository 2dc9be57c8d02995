"""The web interface."""

from starlette.routing import BaseRoute

from headwater.app import App
from headwater.web.pages import assets
from headwater.web.pages.reading import routes as reading
from headwater.web.pages.reading import timeline
from headwater.web.pages.routing import page_route
from headwater.web.pages.settings import routes as settings


def routes(app: App) -> list[BaseRoute]:
    return [page_route("/-/static/{name}", "public", assets.asset), *reading.routes(), *settings.routes()]


def slug_routes(app: App) -> list[BaseRoute]:
    return [page_route("/{slug}", "feeds:read", timeline.timeline)]
