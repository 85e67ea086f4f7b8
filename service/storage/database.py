"""Connections and transactions, and all that differs between SQLite and PostgreSQL."""

import math
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from rsvr.core.common.errors import InputError
from rsvr.service.common.refusals import Conflict, Unavailable
from rsvr.service.settings import Settings
from rsvr.service.storage.schema import counters

Row = sa.Row[*tuple[Any, ...]]

_DRIVERS = {"sqlite": "sqlite", "postgresql": "postgresql+psycopg", "postgres": "postgresql+psycopg"}
# The database is at fault, not the statement: SQLite finds its file damaged, or PostgreSQL is a
# read-only standby or withholds a privilege.
_UNUSABLE = {"SQLITE_NOTADB", "SQLITE_CORRUPT", "25006", "42501"}
_OLDEST_SQLITE = (3, 35)  # for RETURNING


class Database:
    def __init__(self, settings: Settings) -> None:
        self.url = _parse_url(settings.database_url)
        self.is_sqlite = self.url.drivername == "sqlite"
        if self.is_sqlite and sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise Conflict(
                f"This Python has SQLite {sqlite3.sqlite_version}, but rsvr needs 3.35 or newer. "
                "Use a newer Python, or PostgreSQL."
            )
        self._silence = _Silence()
        self.engine = self._create_engine(settings, durable=True)
        # Its commits do not wait for the disk. It is for what a power cut may undo without harm.
        self.relaxed_engine = self._create_engine(settings, durable=False)

    def close(self) -> None:
        self.engine.dispose()
        self.relaxed_engine.dispose()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with self._silence.heeded(), outages_as_unavailable(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self, *, durable: bool = True) -> Iterator[sa.Connection]:
        engine = self.engine if durable else self.relaxed_engine
        with self._silence.heeded(), outages_as_unavailable(), engine.begin() as connection:
            if self.is_sqlite:
                # Lock now, so that what the transaction reads still holds when it writes.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def now(self) -> sa.ColumnElement[float]:
        """One clock for every process, though their hosts' clocks may differ."""
        if self.is_sqlite:
            return sa.literal(time.time(), sa.Double)
        return sa.cast(sa.extract("epoch", sa.func.clock_timestamp()), sa.Double)

    def upsert(self, table: sa.Table, values: dict[str, Any], update: dict[str, Any]) -> sa.Insert:
        """Insert `values`, or apply `update` to the row that has their primary key."""
        insert = sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)
        return insert.values(values).on_conflict_do_update(index_elements=table.primary_key, set_=update)

    def _create_engine(self, settings: Settings, *, durable: bool) -> sa.Engine:
        timeout = settings.database_timeout
        if self.is_sqlite:
            arguments: dict[str, Any] = {"timeout": timeout, "isolation_level": "IMMEDIATE"}
            setup = [
                "PRAGMA journal_mode = WAL",
                f"PRAGMA journal_size_limit = {64 * 2**20}",
                f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}",
                "PRAGMA foreign_keys = ON",
                "PRAGMA secure_delete = ON",
            ]
        else:
            milliseconds = math.ceil(timeout * 1000)
            arguments = {
                "connect_timeout": math.ceil(timeout),
                "tcp_user_timeout": 2 * milliseconds,
                "client_encoding": "utf8",
            }
            setup = [
                f"SET lock_timeout = {milliseconds}",
                # A process that freezes inside a transaction must not keep its locks.
                f"SET idle_in_transaction_session_timeout = {2 * milliseconds}",
                *([] if durable else ["SET synchronous_commit = off"]),
            ]
        engine = sa.create_engine(
            self.url,
            connect_args=arguments,
            hide_parameters=True,  # Otherwise errors quote the rows being stored.
            pool_pre_ping=not self.is_sqlite,
            pool_timeout=timeout,
        )

        if not self.is_sqlite:
            from rsvr.service.storage.postgres import connect

            @sa.event.listens_for(engine, "do_connect")
            def connect_with_timeout(_: object, __: object, positional: Any, named: Any) -> Any:
                # A second more than the server's own wait for a lock, whose error says more.
                return connect(timeout + 1, self._silence.begin, *positional, **named)

        @sa.event.listens_for(engine, "connect")
        def set_up(connection: Any, _: object) -> None:
            for statement in setup:
                connection.execute(statement)
            connection.commit()

        return engine


class _Silence:
    """Once the server has failed to answer, one caller at a time tries it and the rest are refused at once.

    Otherwise each would wait out the timeout, and they would take every thread.
    """

    def __init__(self) -> None:
        self._since: float | None = None
        self._trying = threading.RLock()

    def begin(self) -> None:
        self._since = time.monotonic()

    @contextmanager
    def heeded(self) -> Iterator[None]:
        if (since := self._since) is None:
            yield
            return
        if not self._trying.acquire(timeout=0.05):
            raise Unavailable("The database is unavailable: it does not answer.")
        try:
            yield
        finally:
            if self._since == since:  # This try met no silence.
                self._since = None
            self._trying.release()


def advance(connection: sa.Connection, counter: str) -> int:
    """The counter's next number. Other transactions that advance it wait until this one ends."""
    update = counters.update().where(counters.c.name == counter).values(value=counters.c.value + 1)
    number: int = connection.execute(update.returning(counters.c.value)).scalar_one()
    return number


def page(
    connection: sa.Connection, query: sa.Select[*tuple[Any, ...]], limit: int, offset: int
) -> tuple[int, list[Row]]:
    """How many rows the query has, and those of one page."""
    counting = sa.select(sa.func.count()).select_from(query.order_by(None).subquery())
    total = connection.execute(counting).scalar_one()
    return total, list(connection.execute(query.limit(min(limit, total)).offset(min(offset, total))))


@contextmanager
def outages_as_unavailable() -> Iterator[None]:
    try:
        yield
    except sa.exc.TimeoutError:
        raise Unavailable("The database is unavailable: all connections to it are busy.") from None
    except sa.exc.DBAPIError as error:
        code = getattr(error.orig, "sqlstate", None) or getattr(error.orig, "sqlite_errorname", None)
        is_outage = isinstance(error, sa.exc.OperationalError) or error.connection_invalidated
        if not (is_outage or code in _UNUSABLE):
            raise
        reason = str(error.orig).partition("\n")[0].rstrip(".")
        raise Unavailable(f"The database is unavailable: {reason}.") from None


def _parse_url(text: str) -> sa.URL:
    try:
        url = sa.make_url(text)
        url = url.set(drivername=_DRIVERS[url.get_backend_name()])
    except (sa.exc.ArgumentError, KeyError, ValueError):
        raise InputError(
            "RSVR_DATABASE_URL must look like sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME."
        ) from None
    if not url.database or url.database == ":memory:":
        raise InputError("RSVR_DATABASE_URL must name an SQLite file or a PostgreSQL database.")
    return url
