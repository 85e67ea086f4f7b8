"""Alembic's entry point. The service lends it a connection that already holds the migration lock."""

from alembic import context

from rsvr.service.storage.schema import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    render_as_batch=True,
    transactional_ddl=True,
)
context.run_migrations()
