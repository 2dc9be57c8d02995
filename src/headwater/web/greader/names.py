"""How the API spells articles, subscriptions, folders and states."""

import re
from collections.abc import Iterable

from headwater.config.feed import RSS, Feed
from headwater.config.subscription import Subscription
from headwater.errors import NotFound
from headwater.feeds.apps.outline import OTHER_CLIPS, Members, Outline
from headwater.timeline.entry import Stream

_STATE, _LABEL = "user/-/state/com.google/", "user/-/label/"
READING_LIST, READ, STARRED = _STATE + "reading-list", _STATE + "read", _STATE + "starred"
UNREAD, KEPT_UNREAD = _STATE + "unread", _STATE + "kept-unread"
CLIPS = "feed/clips"

_LONG = "tag:google.com,2005:reader/item/"
_ANY_USER = re.compile(r"^user/[^/]*/")


def long_id(app_id: int) -> str:
    return f"{_LONG}{app_id:016x}"


def app_ids(spelled: Iterable[str]) -> list[int]:
    """Each once. What is no id is passed over, or an app would send it again at every sync."""
    found = {}
    for text in spelled:
        digits = text.removeprefix(_LONG).strip()
        try:
            # No id has 16 decimal digits.
            id = int(digits, 16 if len(digits) == 16 or text.startswith(_LONG) else 10)
        except ValueError:
            continue
        if 0 < id < 10**15:
            found[id] = True
    return list(found)


def of_subscription(id: int) -> str:
    return f"feed/{id}"


def of_feed(id: int) -> str:
    return f"feed/picks-{id}"


def of_folder(title: str) -> str:
    return _LABEL + title


def usual(stream: str) -> str:
    """Some apps put the user's id where the hyphen is."""
    return _ANY_USER.sub("user/-/", stream)


def folder_title(stream: str) -> str | None:
    stream = usual(stream)
    return stream.removeprefix(_LABEL).strip() if stream.startswith(_LABEL) else None


def subscribed(outline: Outline, stream: str) -> Subscription | Feed | None:
    """The subscription or feed that is named by its id or, by older apps, by its address."""
    if found := re.fullmatch(r"feed/(picks-)?([0-9]{1,18})", stream):
        return (outline.feeds if found[1] else outline.subscriptions).get(int(found[2]))
    known = outline.project.find(Stream(RSS, stream.removeprefix("feed/")))
    return outline.subscriptions.get(known.id) if known else None


def members_of(outline: Outline, stream: str) -> Members:
    """What a stream's articles come from. One that is not known is an error, and never an empty list."""
    if usual(stream) in (READING_LIST, READ, UNREAD, KEPT_UNREAD, STARRED):
        return outline.everything
    if stream == CLIPS:
        return OTHER_CLIPS
    if (title := folder_title(stream)) in outline.folders:
        return outline.folders[title]
    match subscribed(outline, stream):
        case Subscription(id=id):
            return Members(subscriptions=frozenset([id]))
        case Feed(id=id):
            return Members(feeds=frozenset([id]))
    raise NotFound("There is no such subscription or folder. It may have been removed or renamed.", field="s")
