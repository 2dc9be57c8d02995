"""Each project's configuration, read again when any process has changed it."""

from collections import defaultdict
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection, Row, delete, exists, insert, select

from headwater.access.granting import DEFAULT_PROJECT
from headwater.config import cascade, rows
from headwater.config.addresses import host_of
from headwater.config.blocks import blocks_of
from headwater.config.documents import Document, Documents
from headwater.config.feed import ALL, Definition, Feed
from headwater.config.policy import policy_of
from headwater.config.project import Project, stream_title
from headwater.config.subscription import Subscription
from headwater.errors import NotFound, Unavailable
from headwater.json_text import to_json
from headwater.shared_call import SharedCall
from headwater.store.database import Database, lock
from headwater.store.tables.access import projects
from headwater.store.tables.feeds import feed_includes, feed_subscriptions, feeds
from headwater.store.tables.reading import mutes
from headwater.store.tables.subscriptions import last_policies, subscriptions
from headwater.timeline.entry import Stream
from headwater.timeline.policy import NO_POLICY, Policy

_decode_definition = msgspec.json.Decoder(Definition).decode
_SUBSCRIPTIONS = select(
    *(column for column in subscriptions.c if column.name in Subscription.__struct_fields__),
    subscriptions.c.own_title,
    subscriptions.c.moved_to,
).order_by(subscriptions.c.id)


class _Loading(NamedTuple):
    revision: int
    documents: list[Document]
    # Callers share the load that is under way, or each change would start a stampede.
    load: SharedCall[Project]


class Config:
    def __init__(self, db: Database, documents: Documents) -> None:
        self._db = db
        self._documents = documents
        self._latest: dict[int, _Loading] = {}

    async def of(self, project_id: int) -> Project:
        """While nothing changes, this is the same object."""
        documents = await self._documents.list("source", project_id)
        revision = await self._db.revision("feeds")
        latest = self._latest.get(project_id)
        if (
            not latest
            or latest.revision < revision
            or latest.documents is not documents
            or latest.load.failed
        ):
            load = SharedCall(self._load(project_id, documents))
            latest = self._latest[project_id] = _Loading(revision, documents, load)
        return await latest.load.result()

    async def every(self) -> list[Project]:
        ids = await self._db.read(lambda connection: connection.scalars(select(projects.c.id)).all())
        return [await self.of(id) for id in ids]

    async def _load(self, project_id: int, documents: list[Document]) -> Project:
        project, remembered = await self._db.read_one_moment(_read, project_id, documents)
        if ALL not in project.feeds:
            await self._db.write(rows.add_defaults, project_id)
            project, remembered = await self._db.read_one_moment(_read, project_id, documents)
        lasting = {source: policy for source, policy in project.policies.items() if not policy.closed}
        if (changed := remembered | lasting) != remembered or remembered.keys() - project.policies.keys():
            with suppress(Unavailable):
                kept = {source: changed[source] for source in changed.keys() & project.policies.keys()}
                await self._db.write(_remember, project_id, kept)
        return project


def _read(
    connection: Connection, project_id: int, documents: list[Document]
) -> tuple[Project, dict[str, Policy]]:
    """The project, and the policies that are remembered for when their sources are removed or broken."""
    name = connection.scalar(select(projects.c.name).where(projects.c.id == project_id))
    if name is None:
        raise NotFound("There is no such project.")
    sources = {document.id: document for document, _ in cascade.winners(documents, name == DEFAULT_PROJECT)}
    stored = connection.execute(select(last_policies).where(last_policies.c.project_id == project_id))
    remembered = {row.source: msgspec.json.decode(row.policy, type=Policy) for row in stored}
    policies = remembered | {id: policy_of(document) for id, document in sources.items()}
    for source, blocks in blocks_of(connection, project_id).items():
        policies[source] = policies.get(source, NO_POLICY).plus(blocks)
    feed_rows = connection.execute(select(feeds).where(feeds.c.project_id == project_id)).all()
    titles = {row.id: _decode_definition(row.definition).title or row.slug for row in feed_rows}
    query = _SUBSCRIPTIONS.where(subscriptions.c.project_id == project_id)
    known = {row.id: _subscription(row, sources, titles) for row in connection.execute(query).all()}
    project = Project(
        id=project_id,
        name=name,
        sources=sources,
        policies={source: policy for source, policy in policies.items() if policy != NO_POLICY},
        subscriptions=known,
        feeds=_feeds(connection, project_id, sorted(feed_rows, key=lambda row: row.slug), known),
        has_mutes=bool(connection.scalar(select(exists().where(mutes.c.project_id == project_id)))),
    )
    return project, remembered


def _subscription(
    row: Row[*tuple[Any, ...]], sources: dict[str, Document], feed_titles: dict[int, str]
) -> Subscription:
    fields = row._asdict()
    own_title, moved_to = fields.pop("own_title"), fields.pop("moved_to")
    source, selector = fields["source"], fields["selector"]
    title = fields.pop("title") or own_title or feed_titles.get(fields["picks_of"])
    if not title and fields["kind"] == "synced":
        title = host_of(selector).removeprefix("www.") or stream_title(sources, Stream(source))
    title = title or stream_title(sources, Stream(source, selector))
    return Subscription(**fields, title=title, address=moved_to or selector)


def _feeds(
    connection: Connection, project_id: int, feed_rows: list[Row[Any]], known: dict[int, Subscription]
) -> dict[str, Feed]:
    held: defaultdict[int, list[int]] = defaultdict(list)
    included: defaultdict[int, list[int]] = defaultdict(list)
    own = select(feeds.c.id).where(feeds.c.project_id == project_id)
    for table, lists in ((feed_subscriptions, held), (feed_includes, included)):
        query = select(table).where(table.c.feed_id.in_(own)).order_by(table.c.position)
        for feed_id, member_id, _ in connection.execute(query).all():
            lists[feed_id].append(member_id)
    slugs = {row.id: row.slug for row in feed_rows}
    return {
        row.slug: Feed(
            id=row.id,
            project_id=project_id,
            slug=row.slug,
            definition=replace(
                _decode_definition(row.definition),
                streams=tuple(known[id].stream for id in held[row.id]),
                includes=tuple(slugs[id] for id in included[row.id]),
            ),
            subscription_ids=tuple(held[row.id]),
            included_ids=tuple(included[row.id]),
            owner=row.owner,
            updated_at=row.updated_at,
        )
        for row in feed_rows
    }


def _remember(connection: Connection, project_id: int, policies: dict[str, Policy]) -> None:
    lock(connection, "policies")
    connection.execute(delete(last_policies).where(last_policies.c.project_id == project_id))
    for source, policy in policies.items():
        text = to_json(policy)
        connection.execute(insert(last_policies).values(project_id=project_id, source=source, policy=text))
