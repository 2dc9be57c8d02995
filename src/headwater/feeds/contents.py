"""What a feed holds: its subscriptions, and through each included feed's filter, theirs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from headwater.catalog.selection import Part, Selection
from headwater.config.feed import CATALOG, PICKS_PREFIX, Feed, picks_of
from headwater.config.project import Project
from headwater.config.subscription import Subscription
from headwater.errors import Invalid
from headwater.timeline.contract import NoteKind
from headwater.timeline.entry import Stream
from headwater.timeline.filter import NO_FILTER, Filter, left_out_for

# Feeds that include each other many times over could otherwise make a query of any size.
MAX_PATHS = 300

# The filters of the included feeds that lie between a feed and one of its streams.
Path = tuple[Filter, ...]


@dataclass
class Contents:
    # The feed's own filter, which all of its entries pass.
    filter: Filter = NO_FILTER
    parts: list[Part] = field(default_factory=list)
    # The subscriptions that are read from the catalog.
    stored: dict[int, Subscription] = field(default_factory=dict)
    # The streams of the catalog that it reads.
    catalog: dict[Stream, Subscription] = field(default_factory=dict)
    # An entry of a live stream belongs if it passes all filters along any path.
    live: dict[Stream, tuple[Subscription, list[Path]]] = field(default_factory=dict)
    # A note without a message takes its cause from the stream's source.
    left_out: list[tuple[Subscription, NoteKind, str]] = field(default_factory=list)

    @cached_property
    def polled(self) -> frozenset[int]:
        return frozenset(id for id, one in self.stored.items() if not (one.paused or one.erased))

    @cached_property
    def kept(self) -> list[Subscription]:
        return [one for one in self.stored.values() if one.keep]

    @cached_property
    def selection(self) -> Selection:
        return self.narrowed(NO_FILTER)

    def filters(self, asked: Filter) -> Path:
        """With a request's filter, whose `since` replaces the feed's."""
        own = replace(self.filter, since=None) if asked.since else self.filter
        return tuple(one for one in (own, asked) if one != NO_FILTER)

    def narrowed(self, asked: Filter) -> Selection:
        filters = self.filters(asked)
        # Only a live source can apply a facet, and stored items have no field to test instead.
        parts = () if any(one.facets for one in filters) else tuple(self.parts)
        is_one_list = (
            list(self.catalog) in ([Stream(CATALOG, "clips")], [Stream(CATALOG, "all")]) and not self.stored
        )
        return Selection(
            parts=parts,
            criteria=tuple(one.criteria() for one in filters),
            once=not is_one_list,
            # Mutes do not apply to clips, which must stay until their owner removes them.
            muted="show" if parts and all(part == Part(clips=True) for part in parts) else "hide",
        )


_known: WeakKeyDictionary[Project, dict[int, Contents]] = WeakKeyDictionary()


def contents_of(project: Project, feed: Feed) -> Contents:
    """What its page shows, which for a prompt feed is its picks. Do not change the result."""
    known = _known.setdefault(project, {})
    if feed.id not in known:
        known[feed.id] = of_streams(project, (), [feed]) if feed.mode else inputs_of(project, feed)
    return known[feed.id]


def inputs_of(project: Project, feed: Feed) -> Contents:
    """What its runs read. An agent feed that names nothing reads the whole catalog."""
    members = [project.subscriptions[id] for id in feed.subscription_ids]
    if feed.mode == "agent" and not feed.definition.has_inputs:
        members = [project.describe(Stream(CATALOG, "all"))]
    contents = _Walk(project).run(members, [project.feeds_by_id[id] for id in feed.included_ids])
    contents.filter = feed.definition.filter
    return contents


def of_streams(project: Project, streams: Iterable[Stream], included: Sequence[Feed] = ()) -> Contents:
    return _Walk(project).run(list(map(project.describe, streams)), included)


def of_subscription(project: Project, subscription: Subscription) -> Contents:
    return _Walk(project).run([subscription], ())


class _Walk:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._contents = Contents()
        self._parts: dict[tuple[int, ...], Part] = {}
        self._seen: set[tuple[int, tuple[int, ...]]] = set()

    def run(self, members: Sequence[Subscription], included: Sequence[Feed]) -> Contents:
        self._visit(members, included, ())
        self._contents.parts = [part for part in self._parts.values() if part != Part(criteria=part.criteria)]
        return self._contents

    def _visit(
        self, members: Sequence[Subscription], included: Sequence[Feed], through: tuple[int, ...]
    ) -> None:
        """`through` has the ids of the feeds whose filters apply here."""
        picks = [self._project.describe(picks_of(feed.slug)) for feed in included if feed.mode]
        self._add([*members, *picks], through)
        for feed in (feed for feed in included if not feed.mode):
            further = tuple(sorted({*through, feed.id})) if feed.definition.filter != NO_FILTER else through
            if (feed.id, further) not in self._seen:
                self._seen.add((feed.id, further))
                if len(self._parts) > MAX_PATHS:
                    raise Invalid.at("includes", f"more than {MAX_PATHS} filtered feeds lie below this one.")
                self._visit(
                    [self._project.subscriptions[id] for id in feed.subscription_ids],
                    [self._project.feeds_by_id[id] for id in feed.included_ids],
                    further,
                )

    def _add(self, members: Sequence[Subscription], through: tuple[int, ...]) -> None:
        project, contents = self._project, self._contents
        path = tuple(project.feeds_by_id[id].definition.filter for id in through)
        facets = [key for one in path for key in one.facets or ()]
        part = self._parts.get(through) or Part(criteria=tuple(one.criteria() for one in path))
        stored = set(part.subscriptions)
        for one in members:
            if not project.is_enabled(one.source):
                contents.left_out.append((one, "UNKNOWN_SOURCE", ""))
            elif one.kind == "live" and not one.keep:
                if not one.paused:
                    contents.live.setdefault(one.stream, (one, []))[1].append(path)
            elif facets:
                contents.left_out.append((one, "MISSING_FACET", left_out_for(facets)))
            elif one.kind == "catalog":
                part = self._with_catalog_stream(part, one)
            elif one.id:
                contents.stored[one.id] = one
                stored.add(one.id)
            else:
                contents.left_out.append((one, "INVALID_SELECTOR", ""))
        self._parts[through] = replace(part, subscriptions=tuple(sorted(stored)))

    def _with_catalog_stream(self, part: Part, stream: Subscription) -> Part:
        selector = stream.selector
        feed = self._project.feeds.get(selector.removeprefix(PICKS_PREFIX)) if ":" in selector else None
        if selector not in ("all", "clips") and not (feed and feed.mode):
            message = f"{selector!r} is not all, clips, or feed: and the slug of a prompt feed."
            self._contents.left_out.append((stream, "INVALID_SELECTOR", message))
            return part
        self._contents.catalog[stream.stream] = stream
        if feed:
            return replace(part, picks=tuple(sorted({*part.picks, feed.id})))
        return replace(part, everything=True) if selector == "all" else replace(part, clips=True)
