"""Each page and form for managing subscriptions, with what its caller needs."""

from starlette.routing import BaseRoute

from headwater.subscriptions.uploads import MAX_IMPORT_BYTES
from headwater.web.pages.reading import adding, timeline
from headwater.web.pages.routing import form_route, page_route
from headwater.web.pages.subscriptions import listing, moving, one

_ONE = "/-/subscriptions/{id}"


def routes() -> list[BaseRoute]:
    return [
        page_route("/-/subscriptions", "feeds:read", listing.show),
        form_route("/-/subscriptions", "feeds:write", listing.change, listing.show),
        form_route("/-/subscriptions/check", "runs:write", listing.check_all, listing.show),
        page_route(_ONE, "feeds:read", one.show),
        form_route(_ONE, "feeds:write", one.save, one.show),
        form_route(f"{_ONE}/login", "feeds:write", one.save_login, one.show),
        form_route(f"{_ONE}/check", "runs:write", one.check, one.show),
        form_route("/-/import", "feeds:write", moving.take_in, adding.add_page, MAX_IMPORT_BYTES + 65536),
        page_route("/-/import", "feeds:write", moving.progress),
        page_route("/-/export.opml", "feeds:write", moving.export_opml),
        page_route("/-/export-clips", "catalog:read", moving.export_stars),
        form_route("/-/clips", "clips", moving.clip_address, timeline.clips),
    ]
