"""Which items are meant, and for whom. `conditions` turns this into SQL."""

from typing import Literal

from msgspec import Struct

from headwater.timeline.filter import Criteria
from headwater.timeline.policy import NO_POLICY, Policy
from headwater.timeline.query import ANYTHING, NOTHING, AllOf, AnyOf


class Part(Struct, frozen=True, kw_only=True, cache_hash=True):
    """The items that are any of these, and that pass all `criteria`."""

    subscriptions: tuple[int, ...] = ()
    # The ids of prompt feeds.
    picks: tuple[int, ...] = ()
    # A slug. Until it is used again, it stands for what its deleted feed picked.
    picks_of_deleted: str | None = None
    # The viewer's own.
    clips: bool = False
    everything: bool = False
    criteria: tuple[Criteria, ...] = ()


EVERYTHING = (Part(everything=True),)
CLIPS = (Part(clips=True),)


class Selection(Struct, frozen=True, kw_only=True, cache_hash=True):
    """The items that are in any of `parts`, and of which all the rest is true."""

    parts: tuple[Part, ...] = EVERYTHING
    criteria: tuple[Criteria, ...] = ()
    # Of the selected items that share a link, only the first to arrive counts.
    once: bool = False
    muted: Literal["hide", "only", "show"] = "hide"
    # Whether an item that is not indexed yet passes every test of words, or none.
    pending: bool = True

    # These narrow it further. They do not change which of two twins counts.
    unread: bool = False
    clipped: bool = False
    subscriptions: tuple[int, ...] | None = None
    origin: str | None = None
    kind: str | None = None
    words: AllOf = ANYTHING

    @property
    def picks(self) -> set[int]:
        return {feed_id for part in self.parts for feed_id in part.picks}


class Mutes(Struct, frozen=True):
    words: AnyOf = NOTHING
    # Authors and hosts.
    policy: Policy = NO_POLICY
    # The ids of the prompt feeds whose picks are muted everywhere else.
    picks: tuple[int, ...] = ()


NO_MUTES = Mutes()


class Viewer(Struct, frozen=True, cache_hash=True):
    """All that makes one caller's items differ from another's."""

    project_id: int
    user_id: int
    policies: tuple[tuple[str, Policy], ...] = ()
    mutes: Mutes = NO_MUTES
