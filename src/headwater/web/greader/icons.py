"""Each subscription's icon. Apps send no password for one, so its address is signed and names no site."""

import hmac
import re
from hashlib import blake2b
from urllib.parse import urljoin

from cachetools import TTLCache
from starlette.requests import Request
from starlette.responses import Response

from headwater.app import App
from headwater.config.subscription import Subscription
from headwater.errors import HeadwaterError, NotFound
from headwater.web.greader.calls import PREFIX
from headwater.web.remote_images import fetch_image

OURS = "/-/static/icon-192.png"
MAX_ICON_BYTES = 1024 * 1024
_KEPT_SECONDS = 3600
_NAME = re.compile(r"([0-9]{1,18})-([0-9]{1,18})-([0-9a-f]{24})")

# By name: the picture and its type. Both are empty for a site that has none, so that it is left in peace.
_fetched: TTLCache[str, tuple[bytes, str]] = TTLCache(
    16 * 2**20, _KEPT_SECONDS, getsizeof=lambda one: len(one[0]) + 200
)


class Signer:
    def __init__(self, app: App) -> None:
        self._key = app.access.keyring.derive("icons")

    def path(self, project_id: int, subscription: Subscription) -> str:
        """Empty for a subscription that has neither an icon nor a site."""
        if not (subscription.icon_url or subscription.site_url):
            return ""
        signed = ascii((project_id, subscription.id, subscription.icon_url, subscription.site_url)).encode()
        signature = blake2b(signed, key=self._key, digest_size=12).hexdigest()
        return f"{PREFIX}/icons/{project_id}-{subscription.id}-{signature}"


async def icon(request: Request, app: App, _: None) -> Response:
    name = request.path_params["name"]
    if not (found := _NAME.fullmatch(name)):
        raise _no_icon()
    project_id = int(found[1])
    projects = (project for project in await app.config.every() if project.id == project_id)
    subscription = next((project.subscriptions.get(int(found[2])) for project in projects), None)
    path = Signer(app).path(project_id, subscription) if subscription else ""
    if not (subscription and hmac.compare_digest(path, f"{PREFIX}/icons/{name}")):
        raise _no_icon()
    if (known := _fetched.get(name)) is None:
        known = _fetched[name] = await _fetch(app, project_id, subscription)
    picture, media_type = known
    if not picture:
        raise _no_icon()
    return Response(picture, media_type=media_type, headers={"Cache-Control": "max-age=604800"})


async def _fetch(app: App, project_id: int, subscription: Subscription) -> tuple[bytes, str]:
    favicon = subscription.site_url and urljoin(subscription.site_url, "/favicon.ico")
    for url in filter(None, (subscription.icon_url, favicon)):
        try:
            return await fetch_image(app, project_id, subscription.source, url, MAX_ICON_BYTES)
        except HeadwaterError:
            continue
    return b"", ""


def _no_icon() -> NotFound:
    return NotFound("There is no such icon.")
