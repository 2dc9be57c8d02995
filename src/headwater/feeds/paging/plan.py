"""A list of streams, sorted into the merge's lanes. Made once, and reused until the configuration changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b

import msgspec

from headwater.catalog.selection import Clips, Everything, OfStreams, Picks, Selection
from headwater.config.feed import PICKS_PREFIX
from headwater.feeds.streams import Named, Setting
from headwater.protocols.base import LiveProtocol
from headwater.protocols.catalog import CatalogProtocol
from headwater.sources.source import Source
from headwater.timeline.contract import Note, NoteKind
from headwater.timeline.policy import Policies

# Every other lane is keyed by the number of its stream.
SYNCED_LANE = -1


@dataclass
class Plan:
    setting: Setting
    # In the order of their keys, which breaks ties. A stream's number is its place here.
    streams: Sequence[Named]
    digest: bytes
    policies: Policies
    lanes: list[int] = field(default_factory=list)
    live: dict[int, Source] = field(default_factory=dict)
    stored: dict[int, Selection] = field(default_factory=dict)
    synced_ids: tuple[int, ...] = ()
    # From a synced stream's id, as its entries carry it, to its number.
    synced_numbers: dict[str, int] = field(default_factory=dict)
    # The streams that cannot be read at all.
    notes: list[Note] = field(default_factory=list)

    def note(self, number: int, kind: NoteKind, message: str) -> Note:
        named = self.streams[number]
        return Note(kind, named.stream.source, named.shown, message, named.title)


def make_plan(
    setting: Setting,
    streams: Sequence[Named],
    trouble: Mapping[str, tuple[NoteKind, str]],
    policies: Policies,
) -> Plan:
    """`trouble` says, for each source that cannot be used, why not."""
    streams = sorted({named.stream: named for named in streams}.values(), key=lambda named: named.stream)
    digest = blake2b(msgspec.json.encode([named.stream for named in streams]), digest_size=16).digest()
    plan = Plan(setting, streams, digest, policies)
    for number, named in enumerate(streams):
        if named.stream.source in trouble:
            plan.notes.append(plan.note(number, *trouble[named.stream.source]))
        elif problem := _place(plan, number, setting.sources[named.stream.source]):
            plan.notes.append(plan.note(number, "INVALID_SELECTOR", problem))
    if plan.synced_numbers:
        plan.synced_ids = tuple(map(int, plan.synced_numbers))
        plan.stored[SYNCED_LANE] = OfStreams(plan.synced_ids)
    return plan


def _place(plan: Plan, number: int, source: Source) -> str | None:
    named = plan.streams[number]
    selector = named.stream.selector
    if isinstance(source.protocol, CatalogProtocol):
        if (selection := _selection(plan.setting, selector)) is None:
            return f"{selector!r} is not all, clips, or feed: and the slug of a prompt feed."
        plan.stored[number] = selection
    elif isinstance(source.protocol, LiveProtocol):
        plan.live[number] = source
    elif named.synced:
        if not plan.synced_numbers:
            plan.lanes.append(SYNCED_LANE)
        plan.synced_numbers[str(named.synced.id)] = number
        return None
    else:
        return source.protocol.check_selector(selector) or "No stream has this id."
    plan.lanes.append(number)
    return None


def _selection(setting: Setting, selector: str) -> Selection | None:
    if selector.startswith(PICKS_PREFIX):
        feed = setting.feeds.get(selector.removeprefix(PICKS_PREFIX))
        return Picks(feed.id) if feed and feed.mode else None
    return Everything() if selector == "all" else Clips() if selector == "clips" else None
