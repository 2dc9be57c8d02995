"""One story, once: the last entries delivered, by their normalised URL."""

import re
from hashlib import blake2b

from msgspec import Struct, field

from headwater.timeline.entry import Entry

SIZE = 128

_HASH_BYTES = 6
# A link's hash, and the number of the stream that delivered it.
_RECORD_BYTES = _HASH_BYTES + 2
_TRACKING = ("utm_", "fbclid=", "gclid=")
_HOME_PAGE = re.compile(r"https?://[^/?#]+/?")


def story_url(entry: Entry) -> str:
    """What its duplicates share. An episode that links to a home page has no link of its own."""
    url = entry.shared_url or entry.url
    is_episode = any((one.type or "").startswith(("audio", "video")) for one in entry.enclosures)
    return "" if is_episode and _HOME_PAGE.fullmatch(url) else url


def normalised(url: str) -> str:
    """Drops scheme, `www`, trailing slash and tracking. The fragment stays: it often names the entry."""
    url, _, fragment = url.strip().partition("#")
    url, _, query = url.partition("?")
    host, _, path = (url.partition("://")[2] or url).partition("/")
    host = host.lower().removeprefix("www.").removesuffix(":80").removesuffix(":443")
    if query:
        query = "&".join(pair for pair in query.split("&") if pair and not pair.lower().startswith(_TRACKING))
    return f"{host}/{path.rstrip('/')}?{query}#{fragment}"


def short_hash(text: str) -> bytes:
    return blake2b(text.encode("utf-8", "surrogatepass"), digest_size=_HASH_BYTES).digest()


def link_hash(url: str) -> bytes:
    """Empty for an entry without a URL, which repeats nothing."""
    return short_hash(normalised(url)) if url else b""


def link_number(project_id: int, url: str) -> int | None:
    """What `items.link` holds."""
    if not url:
        return None
    text = f"{project_id} {normalised(url)}".encode("utf-8", "surrogatepass")
    return int.from_bytes(blake2b(text, digest_size=8).digest(), signed=True)


class RecentLinks(Struct, array_like=True):
    # The links are kept packed, since every page reads and writes them.
    records: bytearray = field(default_factory=bytearray)
    # How many entries were ever added. The last one has this number.
    count: int = 0
    # By an entry's number: the streams in which it has hidden one.
    hidden: dict[int, list[int]] = {}

    def survivor(self, link: bytes, stream: int) -> int | None:
        """How far back the entry is that this one would be a duplicate of (1 is the last)."""
        found, at = [], -1
        while link and (at := self.records.find(link, at + 1)) >= 0:
            if at % _RECORD_BYTES == 0:
                found.append(at)
        # A link is delivered a second time only because a stream repeats it, and then it identifies nothing.
        if len(found) != 1 or self.records.startswith(link + _short(stream), found[0]):
            return None
        back = (len(self.records) - found[0]) // _RECORD_BYTES
        return None if stream in self.hidden.get(self.count + 1 - back, ()) else back

    def hide(self, back: int, stream: int) -> None:
        """Counts a duplicate against its survivor, which hides no other of that stream."""
        self.hidden.setdefault(self.count + 1 - back, []).append(stream)

    def add(self, link: bytes, stream: int) -> None:
        self.records += (link or bytes(_HASH_BYTES)) + _short(stream)
        self.count += 1
        if self.count > SIZE:
            del self.records[:_RECORD_BYTES]
            self.hidden.pop(self.count - SIZE, None)


def _short(stream: int) -> bytes:
    return (stream & 0xFFFF).to_bytes(2)
