"""PostgreSQL's connections, which give up on a server that has frozen, and the checks that it can serve."""

from collections.abc import Callable
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.errors import ConnectionTimeout, _WaitTimeout

from rsvr.service.common.refusals import Conflict


class TimedConnection(psycopg.Connection[Any]):
    """A frozen server's kernel still acknowledges packets, so no timeout of TCP's would fire."""

    patience: float | None = None
    on_silence: Callable[[], None]

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        if timeout is not None:
            return super().wait(gen, interval, timeout)
        try:
            return super().wait(gen, interval, self.patience)
        except _WaitTimeout:
            self.pgconn.finish()
            self.on_silence()
            raise psycopg.OperationalError(f"it did not answer within {self.patience:g} seconds") from None


def connect(
    patience: float, on_silence: Callable[[], None], *arguments: Any, **options: Any
) -> TimedConnection:
    try:
        connection = TimedConnection.connect(*arguments, **options)
    except ConnectionTimeout:
        on_silence()
        raise
    connection.patience, connection.on_silence = patience, on_silence
    return connection


def wait_without_limit(connection: sa.Connection) -> None:
    """For the rest of this transaction, after which the connection is closed."""
    connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
    timed = connection.connection.driver_connection
    assert isinstance(timed, TimedConnection)
    timed.patience = None
    connection.detach()


def refuse_unfit(connection: sa.Connection) -> None:
    found = connection.exec_driver_sql(
        """SELECT current_database() AS name, current_user AS role,
        current_setting('server_encoding') AS encoding,
        to_regnamespace('dbos') IS NOT NULL
            OR has_database_privilege(current_database(), 'CREATE') AS schemas,
        to_regclass('alembic_version') IS NOT NULL
            OR has_schema_privilege(current_schema(), 'CREATE') AS tables"""
    ).one()
    if found.encoding != "UTF8":
        raise Conflict(
            f"The database {found.name!r} has the encoding {found.encoding}, but rsvr needs UTF-8. "
            "Create one with ENCODING 'UTF8'."
        )
    if not (found.schemas and found.tables):
        missing = "tables" if found.schemas else "a schema"
        raise Conflict(
            f"The role {found.role!r} may not create {missing} in the database {found.name!r}. "
            "Make it the database's owner, or grant it CREATE on the database and on the schema public."
        )
