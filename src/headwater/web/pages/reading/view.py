"""What a timeline page shows: a feed, a subscription or the clips, in the way that the reader chose."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from headwater.config.feed import CATALOG, Feed
from headwater.config.subscription import Subscription
from headwater.errors import Invalid
from headwater.feeds.contents import Contents
from headwater.feeds.paging.request import PageRequest
from headwater.feeds.read_state.preferences import Choices
from headwater.timeline.entry import Stream
from headwater.timeline.filter import Filter
from headwater.web.pages.forms import Typed
from headwater.web.pages.render import link


@dataclass(frozen=True)
class TimelineView:
    """With neither a feed nor a subscription, it is the reader's clips."""

    feed: Feed | None = None
    subscription: Subscription | None = None
    unread: bool = False
    order: Literal["newest", "oldest"] = "newest"
    # The day that the reader jumped to, and their time zone.
    day: str = ""
    zone: str = ""

    @classmethod
    def chosen(
        cls, of: Feed | Subscription, contents: Contents, choices: Choices, query: Typed
    ) -> "TimelineView":
        """What the address says goes before the person's preferences."""
        feed, subscription = (of, None) if isinstance(of, Feed) else (None, of)
        # The latest digest is what its page is for, whether or not it was read.
        is_digest = bool(feed and feed.mode == "digest")
        # Live streams have no oldest entry to start from.
        oldest = choices.oldest_first and bool(contents.parts) and not is_digest
        unread = choices.unread_only and not is_digest
        return cls(
            feed,
            subscription,
            _either(query, "show", "unread", "all", unread),
            "oldest" if _either(query, "order", "oldest", "newest", oldest) else "newest",
            query.text("date"),
            query.text("zone"),
        )

    @property
    def is_clips(self) -> bool:
        return not (self.feed or self.subscription)

    @property
    def path(self) -> str:
        if self.feed:
            return f"/{self.feed.slug}"
        return f"/-/streams/{self.subscription.id}" if self.subscription else "/-/clips"

    @property
    def home(self) -> str:
        """Its address under whatever the preferences will be."""
        return link(self.path, date=self.day, zone=self.zone)

    def address(self, **query: object) -> str:
        """It spells the choices out, so that a change in another tab does not break this scroll."""
        if self.is_clips:
            return link(self.path, **query)
        own = {"show": "unread" if self.unread else "all", "order": self.order}
        return link(self.path, **own | {"date": self.day, "zone": self.zone} | query)

    @property
    def request(self) -> PageRequest:
        return PageRequest(
            feed=self.feed.slug if self.feed else None,
            subscription=self.subscription.id if self.subscription else None,
            streams=(Stream(CATALOG, "clips"),) if self.is_clips else None,
            filter=self._from_day() if self.day else None,
            unread=self.unread,
            order=self.order,
        )

    def _from_day(self) -> Filter:
        try:
            zone = ZoneInfo(self.zone or "UTC")
        except (KeyError, ValueError, OSError):
            raise Invalid(f"{self.zone[:60]!r} is not a time zone.", field="zone") from None
        try:
            start = datetime.combine(date.fromisoformat(self.day), time(), zone)
            end = start + timedelta(days=1)
        except (ValueError, OverflowError):
            raise Invalid(
                f"{self.day[:40]!r} is not a date. Write it like 2026-03-01.", field="date"
            ) from None
        return Filter(since=start.isoformat()) if self.order == "oldest" else Filter(until=end.isoformat())


def _either(query: Typed, name: str, yes: str, no: str, default: bool) -> bool:
    if (value := query.text(name)) not in ("", yes, no):
        raise Invalid.at(name, f"use {yes} or {no}.")
    return value == yes if value else default
