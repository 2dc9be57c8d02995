"""A feed's contents, sorted into the merge's lanes for one request."""

from dataclasses import dataclass, field

from headwater.catalog.reader import Reader
from headwater.catalog.selection import Selection
from headwater.config.subscription import Subscription
from headwater.feeds.contents import Contents, Path
from headwater.sources.service import Sources
from headwater.sources.source import Source
from headwater.timeline.contract import Note, NoteKind, SourceError
from headwater.timeline.filter import NO_FILTER, Filter, left_out_for, sent_to_sources

# All that is read from the catalog shares this lane. A saved feed's live lanes are keyed by subscription,
# so that its cursors outlive a change of them.
STORED_LANE = 0


@dataclass
class LiveLane:
    subscription: Subscription
    source: Source
    # An entry belongs if it passes all filters along any path.
    paths: list[Path]
    # What the source is asked to apply.
    sent: Filter


@dataclass
class Plan:
    reader: Reader
    contents: Contents
    selection: Selection
    # In the order of their streams, which breaks ties.
    live: dict[int, LiveLane] = field(default_factory=dict)
    # The streams that cannot be read at all.
    notes: list[Note] = field(default_factory=list)

    def note(self, subscription: Subscription, kind: NoteKind, message: str) -> Note:
        selector = subscription.selector_for(self.reader.grant)
        return Note(kind, subscription.source, selector, message, subscription.title)


async def make_plan(
    sources: Sources, reader: Reader, contents: Contents, selection: Selection, asked: Filter, *, saved: bool
) -> Plan:
    plan, filters = Plan(reader, contents, selection), contents.filters(asked)

    async def source_of(subscription: Subscription) -> Source | None:
        try:
            return await sources.get(reader.project.id, subscription.source)
        except SourceError as error:
            plan.notes.append(plan.note(subscription, error.kind, error.message))
            return None

    for subscription, kind, message in contents.left_out:
        if source := await source_of(subscription):
            problem = (
                message or source.protocol.check_selector(subscription.selector) or "No stream has this id."
            )
            plan.notes.append(plan.note(subscription, kind, problem))
    if facets := [key for one in filters for key in one.facets or ()]:
        stored = (*contents.stored.values(), *contents.catalog.values())
        plan.notes += (plan.note(one, "MISSING_FACET", left_out_for(facets)) for one in stored)
    for key, subscription in live_by_key(contents, saved=saved).items():
        if (stream := subscription.stream) not in contents.live:
            continue
        _, paths = contents.live[stream]
        if not (source := await source_of(subscription)):
            continue
        if source.kind != "live":
            problem = source.protocol.check_selector(stream.selector) or "No stream has this id."
            plan.notes.append(plan.note(subscription, "INVALID_SELECTOR", problem))
            continue
        paths = [()] if () in paths else paths
        # With several paths, only what all of them ask for may narrow the answer.
        shared = [one for one in paths[0] if all(one in path for path in paths)]
        sent = sent_to_sources((*shared, *filters)) if shared or filters else NO_FILTER
        lane = LiveLane(subscription, source, [(*path, *filters) for path in paths], sent)
        plan.live[key] = lane
    return plan


def live_by_key(contents: Contents, *, saved: bool) -> dict[int, Subscription]:
    """The live subscriptions by key. One that keeps a copy has a key too, so that none shifts with `keep`."""
    live = [*(one for one, _ in contents.live.values()), *contents.kept]
    numbered = enumerate(sorted(live, key=lambda one: one.stream), 1)
    return {one.id if saved else number: one for number, one in numbered}
