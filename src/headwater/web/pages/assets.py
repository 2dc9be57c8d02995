"""Stylesheets, scripts and the icons, served from memory under an address that changes with them."""

import gzip
import hashlib
import mimetypes
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response

from headwater.app import App
from headwater.errors import NotFound

_SOURCES = {path.name: path.read_bytes() for path in sorted((Path(__file__).parent / "static").iterdir())}
_VERSION = hashlib.sha256(b"".join(_SOURCES.values())).hexdigest()[:10]
# A script's imports carry the version too, or a browser could mix the files of two releases.
_FILES = {
    name: content.replace(b'.js";', f'.js?v={_VERSION}";'.encode()) for name, content in _SOURCES.items()
}
_ZIPPED = {name: gzip.compress(content) for name, content in _FILES.items()}
# Some systems map these wrongly or not at all, and a browser then refuses the file.
_TYPES = {"js": "text/javascript", "webmanifest": "application/manifest+json"}

ADDRESSES = {name: f"/-/static/{name}?v={_VERSION}" for name in _FILES}


async def asset(request: Request, app: App, grant: None) -> Response:
    name = request.path_params["name"]
    if name not in _FILES:
        raise NotFound("There is no such file.")
    headers = {
        "Cache-Control": "max-age=31536000, immutable" if "v" in request.query_params else "max-age=86400",
        "Vary": "Accept-Encoding",
    }
    media_type = _TYPES.get(name.rpartition(".")[2]) or mimetypes.guess_type(name)[0]
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(_ZIPPED[name], headers={**headers, "Content-Encoding": "gzip"}, media_type=media_type)
    return Response(_FILES[name], headers=headers, media_type=media_type)
