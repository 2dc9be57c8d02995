"""A feed's streams become rows, copies of a plain feed become references, and each project gets `/all`."""

import json
import re
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from alembic import context

from headwater import clock
from headwater.store.migrations.to_0002 import sql
from headwater.store.migrations.to_0002.subscriptions import add_subscription

_CATALOG_PROTOCOL = re.compile(r"""protocol["']?\s*:\s*["']?catalog\b""")


@dataclass
class _Feed:
    id: int
    slug: str
    definition: dict[str, Any]
    subscription_ids: list[int] = field(default_factory=list)


def upgrade() -> None:
    for project_id, name in sql.run("SELECT id, name FROM projects ORDER BY id").all():
        _upgrade_project(project_id, name)
    if not sql.is_sqlite():
        # This writes the table anew, without the old versions of its rows, which hold passwords.
        sql.run("ALTER TABLE feeds ALTER COLUMN definition TYPE text USING definition || ''")


def _upgrade_project(project_id: int, name: str) -> None:
    rows = sql.run("SELECT id, slug, definition FROM feeds WHERE project_id = :id ORDER BY id", id=project_id)
    feeds = {slug: _Feed(id, slug, json.loads(definition)) for id, slug, definition in rows}
    if "all" in feeds and feeds["all"].definition["mode"]:
        _vacate_all(feeds)
    of_catalog = _subscribe(project_id, feeds, _catalog_sources(project_id, name))
    plain = [feed for feed in feeds.values() if not feed.definition["mode"]]
    # A prompt feed cannot have been a copy of an `/all` that is only made here, so that one comes last.
    plain.sort(key=lambda feed: feed.slug != "all")
    if not any(feed.slug == "all" for feed in plain):
        followed = {id: None for feed in plain for id in feed.subscription_ids if id not in of_catalog}
        plain.append(
            _Feed(_add_all(project_id), "all", {"title": "Everything", "filter": {}}, list(followed))
        )
    for feed in plain:
        _store(feed, None)
    for feed in feeds.values():
        if feed.definition["mode"]:
            _store(feed, next((other for other in plain if _reads_as(feed, other)), None))


def _vacate_all(feeds: dict[str, _Feed]) -> None:
    """The prompt feed stays under `all` in `feeds`, since that is how other definitions name it."""
    feed, numbers = feeds["all"], count(2)
    feed.slug = "all-picks"
    while feed.slug in feeds:
        feed.slug = f"all-picks-{next(numbers)}"
    names = {"id": feed.id, "slug": feed.slug}
    sql.run("UPDATE feeds SET slug = :slug WHERE id = :id", **names)
    sql.run("UPDATE runs SET feed = :slug WHERE feed_id = :id", **names)
    sql.run("UPDATE old_picks SET feed = :slug WHERE feed_id = :id", **names)
    sql.run(
        "UPDATE old_item_entries SET entry = replace(entry, :old, :new) "
        "WHERE item_id IN (SELECT item_id FROM old_picks WHERE feed_id = :id)",
        id=feed.id,
        old='"feed":"all","run":',
        new=f'"feed":"{feed.slug}","run":',
    )


def _subscribe(project_id: int, feeds: dict[str, _Feed], catalog_sources: set[str]) -> set[int]:
    """Finds or makes a subscription for each feed's streams. Returns those that read the catalog."""
    synced = sql.run("SELECT source, selector, id FROM streams WHERE project_id = :id", id=project_id)
    ids = {(source, selector): id for source, selector, id in synced}
    of_catalog = set()
    for feed in feeds.values():
        for stream in feed.definition.pop("streams"):
            source, selector = key = stream["source"], stream["selector"]
            if key not in ids and source in catalog_sources:
                if selector in ("all", "clips"):
                    ids[key] = add_subscription(project_id, source, selector, "catalog")
                elif selector.startswith("feed:") and (picked := feeds.get(selector.removeprefix("feed:"))):
                    ids[key] = add_subscription(
                        project_id, source, f"feed:{picked.slug}", "catalog", picked.id
                    )
                else:
                    continue
                of_catalog.add(ids[key])
            elif key not in ids:
                ids[key] = add_subscription(project_id, source, selector, "live")
            feed.subscription_ids.append(ids[key])
    return of_catalog


def _catalog_sources(project_id: int, name: str) -> set[str]:
    """The built-in `catalog`, and each source of the project whose document names that protocol."""
    home = context.config.attributes["settings"].home
    stored = "SELECT name, text FROM documents WHERE kind = 'source' AND coalesce(project_id, 0) = :level"
    texts: dict[str, str] = {}
    for level, folder in ((0, home / "sources"), (project_id, home / "projects" / name / "sources")):
        texts |= {row.name: row.text for row in sql.run(stored, level=level)}
        files = (path for path in folder.glob("*.y*ml") if path.is_file())
        texts |= {path.stem: path.read_text("utf-8", "replace") for path in files}
    return {"catalog", *(id for id, text in texts.items() if _CATALOG_PROTOCOL.search(text))}


def _add_all(project_id: int) -> int:
    operator = sql.run("SELECT id FROM users WHERE name = 'operator'").scalar() or 0
    row = {"slug": "all", "definition": "{}", "owner": f"user:{operator}", "updated_at": clock.now()}
    sql.insert("feeds", [{"project_id": project_id, **row}])
    return sql.last_id("feeds")


def _reads_as(feed: _Feed, plain: _Feed) -> bool:
    """Whether including `plain` gives the prompt feed just what it read.

    It can make no cycle: the prompt feed already reached, without one, all that `plain` leads to.
    """
    filter = plain.definition["filter"]
    # In a prompt feed, `since` only says how far the first run looks back.
    hides_no_more = not filter or (filter == feed.definition["filter"] and "since" not in filter)
    same_streams = set(feed.subscription_ids) == set(plain.subscription_ids)
    return hides_no_more and same_streams and bool(plain.subscription_ids)


def _store(feed: _Feed, included: _Feed | None) -> None:
    sql.run(
        "UPDATE feeds SET definition = :text WHERE id = :id", id=feed.id, text=json.dumps(feed.definition)
    )
    if included:
        sql.insert("feed_includes", [{"feed_id": feed.id, "included_id": included.id, "position": 0}])
    else:
        members = enumerate(feed.subscription_ids)
        sql.insert(
            "feed_subscriptions",
            [{"feed_id": feed.id, "subscription_id": id, "position": n} for n, id in members],
        )
