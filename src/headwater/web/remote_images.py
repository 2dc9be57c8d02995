"""Fetching another site's picture, for the image proxy and for the icons that reading apps show."""

from headwater.app import App
from headwater.errors import NotFound

MAX_IMAGE_BYTES = 10 * 1024 * 1024
IMAGE_SECONDS = 15.0

# SVG is left out because it can hold script.
IMAGE_TYPES = {
    f"image/{name}" for name in ("png", "apng", "jpeg", "jpg", "gif", "webp", "avif", "bmp", "x-icon")
} | {"image/vnd.microsoft.icon"}


async def fetch_image(
    app: App, project_id: int, source_id: str, url: str, max_bytes: int = MAX_IMAGE_BYTES
) -> tuple[bytes, str]:
    """The picture and its media type."""
    source = (await app.sources.of(project_id)).get(source_id)
    reply = await app.http.request(
        "GET",
        url,
        headers={"Accept": "image/avif,image/webp,image/*"},
        private_hosts=source.private_hosts if source else (),
        timeout=IMAGE_SECONDS,
        max_bytes=max_bytes,
    )
    media_type = reply.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    if reply.status != 200 or media_type not in IMAGE_TYPES:
        raise NotFound("This address holds no image of a kind that is shown here.")
    return reply.body, media_type
