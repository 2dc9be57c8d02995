"""Which of a feed's arrivals are news: not a backlog, not old entries seen anew, and each story once.

A changed sentence picks old items, and a changed filter lets old live entries through. So each prompt feed
and live stream that a feed holds has a *baseline*: the time since when its rule has been what it is now.
"""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection, delete, insert, select

from headwater import clock
from headwater.config.feed import Feed
from headwater.config.project import Project
from headwater.feeds.arrivals import Batch
from headwater.feeds.contents import contents_of
from headwater.json_text import to_json
from headwater.store.database import batches, insert_or_replace
from headwater.store.tables.alerts import alert_baselines, alerted
from headwater.store.tables.catalog import clips, items
from headwater.timeline.entry import Entry
from headwater.timeline.links import link_number, short_hash

REMEMBERED = 7 * clock.DAY
_COMPARED = 500

# For `feed:<id>` and `live:<id>`: a hash of the rule, and since when it has held.
Baselines = dict[str, tuple[bytes, int]]


def baselines(connection: Connection, project: Project, feed: Feed) -> Baselines:
    """Moves the baseline of each rule that has changed since the last look."""
    contents, rules = contents_of(project, feed), dict[str, tuple[object, int]]()
    for picker in (project.feeds_by_id[id] for id in contents.selection.picks):
        given = picker.definition
        rules[f"feed:{picker.id}"] = ([given.prompt, given.threshold, given.filter], picker.updated_at)
    for subscription, paths in contents.live.values():
        rules[f"live:{subscription.id}"] = ([contents.filter, paths], clock.now())
    stored = connection.scalar(select(alert_baselines.c.baselines).filter_by(feed_id=feed.id))
    before, found = msgspec.json.decode(stored or "{}", type=Baselines), Baselines()
    for name, (rule, changed_at) in rules.items():
        now_hash = short_hash(to_json(rule))
        old_hash, since = before.get(name, (b"", max(changed_at, feed.updated_at)))
        # A time in the future was noted by a clock that was ahead.
        found[name] = (now_hash, min(changed_at if old_hash not in (b"", now_hash) else since, clock.now()))
    if (text := to_json(found)) != stored:
        connection.execute(
            insert_or_replace(connection, alert_baselines), {"feed_id": feed.id, "baselines": text}
        )
    return found


def worth_telling(
    connection: Connection, project: Project, feed: Feed, batch: Batch, since: Baselines
) -> list[Entry]:
    fresh = [entry for entry in batch.entries if _is_fresh(connection, project, entry, batch, since)]
    fresh = [entry for some in batches(fresh) for entry in _with_stories(connection, some)]
    told = _Told(project.id)
    for some in batches(fresh):
        told.load(connection, feed, some)
    return [entry for entry in fresh if told.add(entry)]


def note_told(connection: Connection, feed: Feed, entries: Sequence[Entry]) -> None:
    rows = [
        {
            "key": _key(entry),
            "item_id": int(entry.id) if entry.origin else None,
            "link": _link(feed.project_id, entry),
            "stream": _stream(entry),
            "synced": entry.origin == "synced",
        }
        for entry in entries
    ]
    connection.execute(insert(alerted).values(feed_id=feed.id, told_at=clock.now()), rows)


def told_lately(connection: Connection, feed: Feed) -> Sequence[int]:
    told = select(alerted.c.item_id).filter_by(feed_id=feed.id, synced=True)
    return connection.scalars(told.order_by(alerted.c.told_at.desc()).limit(_COMPARED)).all()


def forget(connection: Connection, feed: Feed) -> None:
    connection.execute(delete(alert_baselines).filter_by(feed_id=feed.id))


def tidy(connection: Connection) -> None:
    connection.execute(delete(alerted).where(alerted.c.told_at < clock.now() - REMEMBERED))


def _is_fresh(connection: Connection, project: Project, entry: Entry, batch: Batch, since: Baselines) -> bool:
    published_at = clock.to_micros(entry.published_at)
    if not entry.origin:
        # Most sources date an entry in whole seconds.
        return published_at + clock.SECOND > since.get(f"live:{entry.subscription}", (b"", 0))[1]
    if not (entry.pick and (picker := project.feeds.get(entry.pick.feed))):
        # Clipping an old item is news to a feed of clips. An imported star is older than its item.
        clipped_here = select(clips.c.id).join(items).where(clips.c.clipped_at >= items.c.arrived_at)
        return entry.id not in batch.backlog or (
            entry.clipped
            and entry.origin == "synced"
            and bool(connection.scalar(clipped_here.where(items.c.id == int(entry.id))))
        )
    arrived_at = connection.scalar(select(items.c.arrived_at).filter_by(id=int(entry.id))) or 0
    # A live entry becomes an item only when it is picked, so its own date has to say how new it is.
    appeared_at = published_at if entry.origin == "clipped" else arrived_at
    return entry.id not in batch.backlog and appeared_at > since.get(f"feed:{picker.id}", (b"", 0))[1]


def _with_stories(connection: Connection, entries: Sequence[Entry]) -> list[Entry]:
    """The items may have joined a story since they were read."""
    query = select(items.c.id, items.c.story).where(
        items.c.id.in_([int(one.id) for one in entries if one.origin])
    )
    stories = {str(id): str(story) for id, story in connection.execute(query) if story}
    return [replace(one, story=stories.get(one.id)) if one.origin else one for one in entries]


class _Told:
    """The entries, links and stories that the feed has told of."""

    def __init__(self, project_id: int) -> None:
        self._project_id = project_id
        self._keys: set[str] = set()
        self._stories: set[str] = set()
        self._links: dict[int | None, set[tuple[str, bool]]] = {}

    def load(self, connection: Connection, feed: Feed, entries: Sequence[Entry]) -> None:
        # The story is read from the item, which may have joined one only after it was told of.
        query = select(alerted, items.c.story).outerjoin(items, items.c.id == alerted.c.item_id)
        alike = (
            alerted.c.key.in_(list(map(_key, entries)))
            | alerted.c.link.in_([_link(self._project_id, entry) for entry in entries])
            | items.c.story.in_([int(entry.story) for entry in entries if entry.story])
        )
        for row in connection.execute(query.where(alerted.c.feed_id == feed.id, alike)):
            self._keys.add(row.key)
            self._stories.update([str(row.story)] if row.story else [])
            self._links.setdefault(row.link, set()).add((row.stream, row.synced))

    def add(self, entry: Entry) -> bool:
        """Notes the entry as told, unless it repeats a told one. Returns whether it was new."""
        link, stream, synced = _link(self._project_id, entry), _stream(entry), entry.origin == "synced"
        tellers = self._links.setdefault(link, set()) if link else set()
        # Between synced items the catalog decides, since it knows which subscriptions repeat a link.
        shares_link = any(other != stream and not (synced and also) for other, also in tellers)
        if shares_link or _key(entry) in self._keys or entry.story in self._stories:
            return False
        self._keys.add(_key(entry))
        self._stories.update(filter(None, [entry.story]))
        tellers.add((stream, synced))
        return True


def _key(entry: Entry) -> str:
    return entry.id if entry.origin else f"{entry.subscription}:{short_hash(entry.id).hex()}"


def _stream(entry: Entry) -> str:
    return entry.subscription or entry.source


def _link(project_id: int, entry: Entry) -> int | None:
    return link_number(project_id, entry.shared_url or entry.url)
