"""The image proxy. A page names only addresses that it signed, so the browser never meets their hosts."""

import hmac
import re
from hashlib import blake2b
from html import escape, unescape
from urllib.parse import quote
from zlib import crc32

from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.app import App
from headwater.errors import Forbidden
from headwater.markup import footnotes, web_url
from headwater.markup.players import player_address
from headwater.markup.sanitizer import INLINE_PICTURE, cleaner
from headwater.web.remote_images import fetch_image

_WITHOUT_ALT = re.compile(r"<img(?![^<>]*\salt=)")
# These match the sanitiser's own output, in which a quote or "<" inside an attribute is always escaped.
_LINK = re.compile(r'<a(?: [\w-]+="[^"]*")*>')
_HREF = re.compile(r' href="([^"]*)"')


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
        """Sanitised HTML for a page, with its images behind the proxy."""
        # Two entries on one page may both have a footnote 1.
        own = f"-{crc32(html.encode()):x}"

        def rewrite(tag: str, attribute: str, value: str) -> str | None:
            if attribute in ("id", "href") and value.removeprefix("#").startswith(footnotes.PREFIX):
                return value + own
            if attribute == "href":
                return value if value.startswith(("/-/items/", "/-/feeds/", "mailto:")) else web_url(value)
            if attribute == "poster" or (tag, attribute) == ("img", "src"):
                return value if INLINE_PICTURE.match(value) else self.address(source, value)
            return web_url(value) if attribute == "src" else None if attribute == "id" else value

        clean = cleaner(rewrite, img={"loading": "lazy"}).clean(_WITHOUT_ALT.sub('<img alt=""', html))
        return Markup(_LINK.sub(_opening, clean))


def _opening(link: re.Match[str]) -> str:
    """A link leaves for a new tab, unless it is a footnote's. A poster also names the frame that it opens."""
    href = unescape(found[1]) if (found := _HREF.search(link[0])) else "#"
    if href.startswith("#"):
        return link[0]
    frame = ""
    if ' class="embed"' in link[0] and (player := player_address(href) or href).startswith("https://"):
        frame = f' data-frame="{escape(player)}"'
    return f'{link[0][:-1]} target="_blank"{frame}>'


async def image(request: Request, app: App, grant: Grant) -> Response:
    source_id, url, signature = (request.query_params.get(name, "") for name in "suh")
    if not hmac.compare_digest(signature.encode(), Images(app, grant).signature(source_id, url).encode()):
        raise Forbidden("This image's address was not signed by this server for this project.")
    picture, media_type = await fetch_image(app, grant.project_id, source_id, url)
    headers = {
        "Cache-Control": "private, max-age=604800, immutable",
        "Content-Security-Policy": "default-src 'none'; sandbox",
        "Cross-Origin-Resource-Policy": "same-origin",
    }
    return Response(picture, media_type=media_type, headers=headers)
