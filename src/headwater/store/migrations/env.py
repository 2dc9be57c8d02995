"""Alembic's entry point. `store.schema` hands it a connection that is already in a transaction."""

from alembic import context

from headwater.store.tables import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
