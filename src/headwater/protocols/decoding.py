"""The text of a document whose encoding label may be missing or wrong, as those of feeds often are."""

import codecs
import re

import webencodings

_LABEL = re.compile(rb"""<(?:\?xml|meta)\b[^<>]*?(?:encoding|charset)\s*=\s*["']?\s*([\w.:-]+)""", re.I)
_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.I)
# XML may leave out the mark, since its first character gives the byte order away.
_UNMARKED_UTF16 = {b"<\0": "utf-16le", b"\0<": "utf-16be"}


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "ignore"), error.end


# Stray bytes in UTF-8, and whole documents without a label, are nearly always Windows-1252.
codecs.register_error("headwater.stray", _as_windows_1252)


def decode(data: bytes, content_type: str = "") -> str:
    """A byte-order mark wins, then valid UTF-8, then the document's label, then the server's."""
    encoding = webencodings.lookup(_UNMARKED_UTF16.get(data[:2], "")) or webencodings.UTF8
    if encoding.name == "utf-8" and not _is_utf8(data):
        own, served = _LABEL.search(data, 0, 2048), _CHARSET.search(content_type)
        labelled = map(webencodings.lookup, (own[1].decode() if own else "", served[1] if served else ""))
        encoding = next((one for one in labelled if one and not one.name.startswith("utf-")), encoding)
    text: str = webencodings.decode(data, encoding, "headwater.stray")[0]
    return text


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    # ISO-2022-JP is made of ASCII bytes and this escape.
    return b"\x1b$B" not in data
