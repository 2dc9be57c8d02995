"""From a view that a caller names to its contents, and the cursors that are bound to it."""

from collections.abc import Mapping, Sequence
from hashlib import blake2b
from typing import NamedTuple

import msgspec

from headwater.access.grant import Grant
from headwater.access.keyring import Keyring
from headwater.catalog.reader import Reader, Readers
from headwater.catalog.selection import Selection
from headwater.config.feed import DEFAULT_PAGE_SIZE, MAX_INCLUDES, PICKS_PREFIX, checked_streams
from headwater.config.project import Project
from headwater.errors import Forbidden, Invalid
from headwater.feeds.contents import Contents, contents_of, inputs_of, of_streams, of_subscription
from headwater.feeds.paging.request import View
from headwater.subscriptions.registry import Registry
from headwater.timeline.contract import Direction
from headwater.timeline.cursor import read_cursor, write_cursor
from headwater.timeline.entry import Stream
from headwater.timeline.filter import NO_FILTER, Filter
from headwater.timeline.position import Scroll


class Resolved(NamedTuple):
    reader: Reader
    contents: Contents
    # The request's own filter, checked.
    asked: Filter
    # What a cursor has to have been made for.
    binding: bytes
    page_size: int
    # Every stream of it has a subscription.
    saved: bool

    @property
    def selection(self) -> Selection:
        return self.contents.selection if self.asked == NO_FILTER else self.contents.narrowed(self.asked)


class Views:
    def __init__(self, keyring: Keyring, readers: Readers, registry: Registry) -> None:
        self._readers, self._registry = readers, registry
        self._key = keyring.derive("cursor")

    async def resolve(
        self, grant: Grant, view: View, *, inputs: bool = False, keep: Mapping[int, bool] | None = None
    ) -> Resolved:
        """With `inputs`, a prompt feed stands for what its runs read, not for its picks.

        `keep` overrides that setting of some live subscriptions.
        """
        grant.require("feeds:read")
        named = bool(view.streams or view.includes)
        if named + (view.feed is not None) + (view.subscription is not None) != 1:
            raise Invalid("Give either feed, the slug of a saved feed, or a list of streams.", field="feed")
        asked = view.filter.checked() if view.filter else NO_FILTER
        reader, size = await self._readers.of(grant), DEFAULT_PAGE_SIZE
        project = reader.project.with_keep(keep) if keep else reader.project
        name: object
        if view.feed is not None:
            feed = project.feed(view.feed)
            name, size = ("feed", feed.id, inputs), feed.definition.page_size
            contents = (inputs_of if inputs else contents_of)(project, feed)
        elif view.subscription is not None:
            subscription = project.subscription(view.subscription)
            name, contents = ("subscription", subscription.id), of_subscription(project, subscription)
        else:
            streams = checked_streams(view.streams or ())
            _check_may_name(grant, project, streams)
            if await self._registry.for_reading(grant, streams) is not reader.project and not keep:
                reader = await self._readers.of(grant)
                project = reader.project
            if len(view.includes or ()) > MAX_INCLUDES:
                raise Invalid.at("includes", f"at most {MAX_INCLUDES} feeds.")
            included = [project.feed(slug) for slug in view.includes or ()]
            name = (
                sorted({project.describe(one).stream for one in streams}),
                sorted(feed.id for feed in included),
            )
            contents = of_streams(project, streams, included)
        binding = blake2b(
            msgspec.json.encode((project.id, name, contents.filters(asked))), digest_size=8
        ).digest()
        return Resolved(reader, contents, asked, binding, size, saved=not view.streams)

    def cursor(self, resolved: Resolved, scroll: Scroll) -> str:
        return write_cursor(scroll, self._key, resolved.binding)

    def scroll(self, resolved: Resolved, cursor: str, direction: Direction | None) -> Scroll:
        return read_cursor(cursor, self._key, resolved.binding, direction)


def _check_may_name(grant: Grant, project: Project, streams: Sequence[Stream]) -> None:
    for one in map(project.describe, streams):
        if grant.run_id and one.id not in project.holders:
            raise Forbidden("A run can read only streams that this project's feeds use.", field="streams")
        if not grant.run_id and one.kind == "catalog" and not one.selector.startswith(PICKS_PREFIX):
            grant.require("catalog:read")
