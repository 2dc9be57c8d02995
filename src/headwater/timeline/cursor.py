"""A `Scroll` as text: opaque, versioned, authenticated, and bound to its feed or streams and its filter."""

import hmac
import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from hashlib import blake2b

import msgspec

from headwater.errors import Invalid
from headwater.timeline.contract import Direction
from headwater.timeline.position import Scroll

VERSION = "2"
MAX_LENGTH = 1024 * 1024

_TAG_LENGTH = 22
# Below this a payload is mostly hashes, which do not shrink.
_COMPRESS_FROM = 3000
_PLAIN, _COMPRESSED = "p", "z"

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(tuple[bytes, Scroll]).decode


def write_cursor(scroll: Scroll, key: bytes, binding: bytes) -> str:
    payload, form = _encode((binding, scroll)), _PLAIN
    if len(payload) > _COMPRESS_FROM:
        payload, form = zlib.compress(payload), _COMPRESSED
    text = VERSION + form + urlsafe_b64encode(payload).rstrip(b"=").decode()
    return text + _tag(text, key)


def read_cursor(cursor: str, key: bytes, binding: bytes, direction: Direction | None) -> Scroll:
    text, tag = cursor[:-_TAG_LENGTH], cursor[-_TAG_LENGTH:]
    if len(cursor) > MAX_LENGTH or not cursor.isascii() or not hmac.compare_digest(tag, _tag(text, key)):
        raise _refuse("it was changed, cut short, or made by another installation")
    if not text.startswith(VERSION):
        raise _refuse("it was made by another version of Headwater")
    payload = urlsafe_b64decode(text[2:] + "==")
    bound_to, scroll = _decode(zlib.decompress(payload) if text[1] == _COMPRESSED else payload)
    if bound_to != binding:
        raise _refuse("it belongs to another feed or other streams, another filter or another project")
    if direction not in (None, scroll.direction):
        raise Invalid(
            f"cursor: it is for direction {scroll.direction}, but the request says {direction}.",
            field="cursor",
        )
    return scroll


def _tag(text: str, key: bytes) -> str:
    # The tag covers the text, not the bytes, since base64 has several spellings of one payload.
    return urlsafe_b64encode(blake2b(text.encode(), key=key).digest()).decode()[:_TAG_LENGTH]


def _refuse(why: str) -> Invalid:
    return Invalid(f"cursor: {why}. Start again without a cursor.", field="cursor")
