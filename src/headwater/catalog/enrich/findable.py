"""Which words an item can be found by: those that every reader is shown.

A search or a filter that found a hidden word would give it away, letter by letter if need be. So the index
gets no secret of an address, and nothing that content policy has taken out of a minted item.
"""

from hashlib import sha256

from sqlalchemy import Connection, select

from headwater.catalog import rows
from headwater.catalog.enrich.versions import store_version, stored_version
from headwater.catalog.hiding import hide_secrets, spells_secret
from headwater.catalog.redaction import redacted
from headwater.config.project import Project
from headwater.store.database import batches
from headwater.store.tables.catalog import items
from headwater.timeline.entry import Entry


def findable(connection: Connection, project: Project, subscription_id: int, entry: Entry) -> Entry:
    """The entry itself, unless some of its words may be hidden."""
    if entry.origin == "minted":
        entry = redacted(connection, project, entry)
    secrets = project.secrets_in(subscription_id)
    return hide_secrets(entry, secrets) if secrets and spells_secret(entry, secrets) else entry


def follows_policy(connection: Connection, project: Project) -> bool:
    """Whether the project's minted items are indexed, or waiting to be, under its present content policy."""
    return stored_version(connection, _name(project)) == _version(project)


def follow_policy(connection: Connection, project: Project) -> None:
    """Makes the project's minted items pending, so that they are indexed as they now read."""
    minted = select(items.c.id).filter_by(subscription_id=project.loose.id, origin="minted")
    for batch in batches(connection.scalars(minted).all()):
        rows.take_out_of_index(connection, batch)
    store_version(connection, _name(project), _version(project))


def _name(project: Project) -> str:
    return f"policy {project.id}"


def _version(project: Project) -> str:
    policies = sorted(
        (source, one.closed, one.hide_sensitive, sorted(one.blocked_hosts), sorted(one.blocked_authors))
        for source, one in project.policies.items()
    )
    return sha256(ascii(policies).encode()).hexdigest() if policies else ""
