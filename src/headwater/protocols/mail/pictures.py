"""An attached picture as a `data:` address, which every reader and app can show without asking anyone."""

import base64
import io
from email.message import EmailMessage

from PIL import Image, ImageOps

MAX_PIXELS = 25_000_000
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
_SIDES = (1400, 900, 500)
# A picture up to this length is kept as it came, if there is room.
_SMALL = 200_000


def inline_address(part: EmailMessage, room: int) -> str | None:
    """A `data:` address no longer than `room`. None if it is no common picture, or cannot be made to fit."""
    data = part.get_payload(decode=True)
    if not isinstance(data, bytes) or room <= 0:
        return None
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as picture:
            address = _address("jpeg" if picture.format == "MPO" else str(picture.format), data)
            return address if len(address) <= min(room, _SMALL) else _shrunk(picture, room)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None


def _shrunk(picture: Image.Image, room: int) -> str | None:
    # A JPEG can be decoded at a fraction of its size.
    picture.draft("RGB", (_SIDES[0], _SIDES[0]))
    if picture.width * picture.height > MAX_PIXELS:
        return None
    picture = ImageOps.exif_transpose(picture).convert("RGBA")
    for side in _SIDES:
        picture.thumbnail((side, side * 3))
        picture.save(file := io.BytesIO(), "WEBP", quality=75, method=2)
        if len(address := _address("webp", file.getvalue())) <= room:
            return address
    return None


def _address(format: str, data: bytes) -> str:
    return f"data:image/{format.lower()};base64,{base64.b64encode(data).decode()}"
