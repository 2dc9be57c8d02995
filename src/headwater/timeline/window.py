"""One story, once: the last entries delivered, by their normalised URL."""

import re
from functools import lru_cache
from hashlib import blake2b

from msgspec import Struct

SIZE = 128

_URL = re.compile(
    r"(?:https?://)?(?:www\.)?([^/?#]*?)(?::80|:443)?(/[^?#]*)?(?:\?([^#]*))?(#.*)?", re.I | re.S
)
_TRACKING = ("utm_", "fbclid=", "gclid=")


def normalised(url: str) -> str:
    """Drops scheme, `www`, trailing slash and tracking. The fragment stays: it often names the entry."""
    parts = _URL.fullmatch(url.strip())
    assert parts, "each character fits one of the groups"
    host, path, query, fragment = parts.groups("")
    kept = "&".join(pair for pair in query.split("&") if pair and not pair.lower().startswith(_TRACKING))
    return f"{host.lower()}{path.rstrip('/')}{kept and '?'}{kept}{fragment.rstrip('#')}"


def short_hash(text: str) -> bytes:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=6).digest()


@lru_cache(maxsize=8192)
def story_of(url: str) -> bytes:
    """Empty for an entry without a URL, which repeats nothing."""
    return short_hash(normalised(url)) if url else b""


class Window(Struct, array_like=True):
    stories: list[bytes] = []
    # For each story: the stream that delivered it, then those in which it has hidden an entry.
    streams: list[list[int]] = []

    def hide(self, story: bytes, stream: int) -> int | None:
        """Counts a duplicate against its survivor, and says how far back that is (1 is the last)."""
        if story and story in self.stories:
            for index, known in enumerate(self.stories):
                if known == story and stream not in self.streams[index]:
                    self.streams[index].append(stream)
                    return len(self.stories) - index
        return None

    def add(self, story: bytes, stream: int) -> None:
        self.stories.append(story)
        self.streams.append([stream])
        if len(self.stories) > SIZE:
            del self.stories[0], self.streams[0]
