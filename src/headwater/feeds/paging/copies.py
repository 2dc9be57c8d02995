"""Going on with a scroll when a live subscription starts or stops keeping a copy.

Its source and its copies are different lanes, and a position in one says little about the other. So a scroll
stays with the one that it began with. Only `NEWER` changes over to the source, once no more copies come.
"""

from collections.abc import Iterable

from headwater import clock
from headwater.feeds.contents import Contents
from headwater.feeds.paging.plan import STORED_LANE, Plan, live_by_key
from headwater.timeline.merge import Delivered
from headwater.timeline.position import LanePosition, Pin, Scroll


def keep_as_it_was(scroll: Scroll, contents: Contents, *, saved: bool) -> dict[int, bool]:
    """By id, the earlier setting of each subscription that was switched during the scroll."""
    if not (scroll.copies or scroll.positions.keys() - {STORED_LANE}):
        return {}
    earlier, has_end = {}, scroll.direction == "OLDER" or scroll.oldest
    for key, one in live_by_key(contents, saved=saved).items():
        was_read_live, was_copied = key in scroll.positions, has_end and one.id in scroll.copies
        if was_read_live if one.keep else was_copied:
            earlier[one.id] = not one.keep
    return earlier


def follow_copies(scroll: Scroll, plan: Plan) -> None:
    """Notes whose copies the scroll reads. A source whose copies have ended is read from the last of them."""
    for key, lane in plan.live.items():
        if time := scroll.copies.get(lane.subscription.id):
            scroll.positions[key] = LanePosition(Pin(time))
    scroll.copies = {one.id: scroll.copies.get(one.id, scroll.start) for one in plan.contents.kept}


def pass_copies(scroll: Scroll, page: Iterable[Delivered]) -> None:
    for entry in (one.entry for one in page if one.stream == STORED_LANE) if scroll.copies else ():
        if (id := int(entry.subscription or 0)) in scroll.copies:
            scroll.copies[id] = max(scroll.copies[id], clock.to_micros(entry.published_at))
