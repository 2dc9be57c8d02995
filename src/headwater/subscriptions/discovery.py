"""What a pasted handle or hashtag means."""

import re

from headwater.timeline.entry import Stream

_HOST = r"[a-z0-9-]+(?:\.[a-z0-9-]+)+"
_GUESSES = [
    (re.compile(pattern, re.I), source, selector)
    for pattern, source, selector in (
        (r"#(\w+)", "mastodon-social", r"hashtag:\1"),
        (rf"@?([\w.-]+@{_HOST})", "mastodon-social", r"account:\1"),
        (r"(?:https://)?bsky\.app/profile/([\w.:-]+)/?", "bluesky", r"author:\1"),
        (rf"@({_HOST})", "bluesky", r"author:\1"),
        (r"([a-z0-9-]+\.bsky\.social|did:(?:plc|web):[\w.-]+)", "bluesky", r"author:\1"),
    )
]


def guess_stream(text: str) -> Stream | None:
    """The stream that a pasted handle or hashtag means. None leaves it to `Sync.discover`."""
    for pattern, source, selector in _GUESSES:
        if match := pattern.fullmatch(text.strip()):
            return Stream(source, match.expand(selector))
    return None
