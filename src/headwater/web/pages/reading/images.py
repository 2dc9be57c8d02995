"""The image proxy. A page names only addresses that it signed, so the browser never meets their hosts."""

import hmac
import re
from hashlib import blake2b
from urllib.parse import quote

import nh3
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.app import App
from headwater.errors import Forbidden, NotFound
from headwater.markup import web_url

MAX_IMAGE_BYTES = 10 * 1024 * 1024
IMAGE_SECONDS = 15.0

# Not SVG, which can hold script.
IMAGE_TYPES = {
    f"image/{name}" for name in ("png", "apng", "jpeg", "jpg", "gif", "webp", "avif", "bmp", "x-icon")
}
_WITHOUT_ALT = re.compile(r"<img(?![^<>]*\salt=)")


class Images:
    """Signs addresses for one project. The source is signed too: it decides which private hosts are open."""

    def __init__(self, app: App, grant: Grant) -> None:
        self._key = app.access.keyring.derive("images")
        self._project_id = grant.project_id

    def signature(self, source: str, url: str) -> str:
        signed = f"{self._project_id} {source!a} {url!a}".encode()
        return blake2b(signed, key=self._key, digest_size=12).hexdigest()

    def address(self, source: str, url: str | None) -> str | None:
        if not (url := web_url(url)):
            return None
        return f"/-/image?s={quote(source)}&u={quote(url, ':/')}&h={self.signature(source, url)}"

    def body(self, source: str, html: str) -> Markup:
        """HTML with its images behind the proxy. The sanitiser is the last to touch it."""

        def rewrite(tag: str, attribute: str, value: str) -> str | None:
            if attribute == "href":
                return value if value.startswith(("/-/items/", "mailto:")) else web_url(value)
            return self.address(source, value) if attribute == "src" else value

        return Markup(
            nh3.clean(
                _WITHOUT_ALT.sub('<img alt=""', html),
                attribute_filter=rewrite,
                link_rel="noopener noreferrer nofollow",
                set_tag_attribute_values={"img": {"loading": "lazy"}, "a": {"target": "_blank"}},
            )
        )


async def image(request: Request, app: App, grant: Grant) -> Response:
    source_id, url, signature = (request.query_params.get(name, "") for name in "suh")
    if not hmac.compare_digest(signature.encode(), Images(app, grant).signature(source_id, url).encode()):
        raise Forbidden("This image's address was not signed by this server for this project.")
    source = (await app.sources.of(grant.project_id)).get(source_id)
    reply = await app.http.request(
        "GET",
        url,
        headers={"Accept": "image/avif,image/webp,image/*"},
        private_hosts=source.private_hosts if source else (),
        timeout=IMAGE_SECONDS,
        max_bytes=MAX_IMAGE_BYTES,
    )
    media_type = reply.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    if reply.status != 200 or media_type not in IMAGE_TYPES:
        raise NotFound("This address holds no image of a kind that is shown here.")
    headers = {
        "Cache-Control": "private, max-age=604800, immutable",
        "Content-Security-Policy": "default-src 'none'; sandbox",
        "Cross-Origin-Resource-Policy": "same-origin",
    }
    return Response(reply.body, media_type=media_type, headers=headers)
