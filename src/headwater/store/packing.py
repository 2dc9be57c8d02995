"""An entry's JSON as it is stored: one zstd frame. This is part of the stored format, and never changes."""

import threading

import zstandard

# Compression starts from this text, so that what every entry holds costs next to nothing.
_DICTIONARY = zstandard.ZstdCompressionDict(
    b" the of and to in that is for with was this from have which their would about there been said"
    b'<figure><img src=\\"https://.jpg\\" alt=\\"\\"></figure>'
    b"<blockquote><strong></strong><em></em><ul><li></li>"
    b'</ul><br></p>\\n<p><a href=\\"https://www.\\" rel=\\"noopener noreferrer nofollow\\"></a>'
    b'{"id":"","publishedAt":"2027-01-01T00:00:00Z","title":"","url":"https://www.","summary":"","body":"<p>",'
    b'"author":null,"language":"en","imageUrl":null,"controlUrl":null,"sharedUrl":null,"tags":[],'
    b'"enclosures":[],"extras":{},"cursor":null,"origin":"synced","kind":"entry","feed":null,"run":null,'
    b'"subscription":null,"read":null,"clipped":false,"story":null,"pick":null,'
    b'"source":"rss","selector":"","streamTitle":null,"late":false,"alsoIn":[]}',
    dict_type=zstandard.DICT_TYPE_RAWCONTENT,
)


class _Codec(threading.local):
    """zstd's contexts serve one thread at a time."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(dict_data=_DICTIONARY).compress
        self.decompress = zstandard.ZstdDecompressor(dict_data=_DICTIONARY).decompress


_codec = _Codec()


def pack(json: bytes) -> bytes:
    return _codec.compress(json)


def unpack(packed: bytes) -> bytes:
    return _codec.decompress(packed)
