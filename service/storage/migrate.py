"""Opens the database with its schema up to date. Many processes may do so at once."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from dbos import DBOS

from rsvr.service.common.refusals import Conflict, Unavailable
from rsvr.service.settings import Settings
from rsvr.service.storage.database import Database, outages_as_unavailable

_MIGRATION_LOCK = int.from_bytes(b"rsvr")


@contextmanager
def open_database(settings: Settings) -> Iterator[Database]:
    with closing(Database(settings)) as database:
        # The database may still be starting. And when two processes create an SQLite file,
        # one can be told at once that it is locked.
        deadline = time.monotonic() + settings.database_timeout
        while True:
            try:
                _migrate(database)
                break
            except Unavailable:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.2)
        yield database


def alembic_config(connection: sa.Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "rsvr:migrations")
    return config


def _migrate(database: Database) -> None:
    with database.write() as connection:
        if not database.is_sqlite:
            from rsvr.service.storage import postgres

            postgres.refuse_unfit(connection)
            postgres.wait_without_limit(connection)  # Another process may be in a long migration.
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        config = alembic_config(connection)
        current = MigrationContext.configure(connection).get_current_revision()
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        if current is not None and current not in known:
            raise Conflict(
                f"The database has schema {current!r}, which this release of rsvr does not know. "
                "Use the newer release that wrote it, or restore a backup."
            )
        command.upgrade(config, "head")
    with outages_as_unavailable():
        DBOS.migrate(database.url.render_as_string(hide_password=False))
