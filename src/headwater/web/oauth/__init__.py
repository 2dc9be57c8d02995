"""OAuth for MCP clients that cannot be given a token. Headwater is its own authorization server."""

from starlette.routing import BaseRoute

from headwater.web.oauth import consent, endpoints, metadata
from headwater.web.oauth.errors import render_oauth_error
from headwater.web.pages.routing import form_route, page_route
from headwater.web.routing import Handler, route

_MAX_BODY_BYTES = 64 * 1024


def routes() -> list[BaseRoute]:
    calls: dict[str, Handler] = {
        metadata.REGISTER: endpoints.register,
        metadata.TOKEN: endpoints.token,
        metadata.REVOKE: endpoints.revoke,
    }
    return [
        route(metadata.RESOURCE_METADATA, metadata.of_resource, needs="public"),
        route(metadata.SERVER_METADATA, metadata.of_server, needs="public"),
        page_route(metadata.AUTHORIZE, "signed-in", consent.ask),
        form_route(metadata.AUTHORIZE, "signed-in", consent.answer, consent.ask),
        *(
            route(
                path, handler, ("POST",), needs="public", max_body=_MAX_BODY_BYTES, errors=render_oauth_error
            )
            for path, handler in calls.items()
        ),
    ]
