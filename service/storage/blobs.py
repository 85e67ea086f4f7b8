"""Tables and models as rows of chunks.

One value could not hold a large table, and one transaction for all of it would keep SQLite's only
write lock from the workers' heartbeats. So a blob is written and deleted a few chunks at a time.
Until a job or a version owns it, it has an expiry time, and what a crash leaves behind is purged.
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from uuid import uuid4

import sqlalchemy as sa

from rsvr.service.common.refusals import NotFound, Unavailable
from rsvr.service.storage.database import Database
from rsvr.service.storage.schema import blobs, chunks

CHUNK_BYTES = 4 * 2**20
CHUNKS_PER_DELETE = 4
UPLOAD_SECONDS = 1800


@contextmanager
def write_with(database: Database, *payloads: bytes) -> Iterator[tuple[sa.Connection, list[str]]]:
    """A transaction, and the ids of `payloads`, which are kept if and only if it commits."""
    by_id = {uuid4().hex: payload for payload in payloads}
    large = [id for id, payload in by_id.items() if len(payload) > CHUNK_BYTES]
    unowned = blobs.update().where(blobs.c.id.in_(large), blobs.c.expires_at > database.now())
    try:
        for id in large:
            _upload(database, id, by_id[id])
        with database.write() as connection:
            if large and connection.execute(unowned.values(expires_at=None)).rowcount < len(large):
                raise Unavailable("The database is unavailable: it took too long to store the data.")
            for id in by_id.keys() - large:
                connection.execute(blobs.insert(), {"id": id, "chunks": 1, "size": len(by_id[id])})
                connection.execute(chunks.insert(), {"blob": id, "number": 0, "data": by_id[id]})
            yield connection, list(by_id)
    except Exception:
        if large:
            with suppress(Unavailable), database.write(durable=False) as connection:
                connection.execute(unowned.values(expires_at=0))
        raise


def read(database: Database, id: str) -> bytes:
    """Raises NotFound unless all of it is there."""
    parts: list[bytes] = []
    count = 1
    while (number := len(parts)) < count:
        query = sa.select(chunks.c.data, blobs.c.chunks, blobs.c.size).join_from(chunks, blobs)
        with database.read() as connection:
            row = connection.execute(query.where(chunks.c.blob == id, chunks.c.number == number)).first()
        if row is None:
            raise NotFound("The data has just been deleted.")
        parts.append(row.data)
        count = row.chunks
        size = row.size
    if size not in (None, sum(map(len, parts))):
        raise NotFound("Part of the data is missing.")
    return b"".join(parts)  # which copies without the GIL


def discard(connection: sa.Connection, ids: Iterable[str | None]) -> None:
    """Small blobs go with this transaction; `purge` takes the rest."""
    if owned := [id for id in ids if id]:
        expire = blobs.update().where(blobs.c.id == sa.bindparam("target")).values(expires_at=0)
        connection.execute(expire, [{"target": id} for id in owned])
        _delete_some(connection, blobs.c.id.in_(owned[:CHUNKS_PER_DELETE]))


def purge(database: Database) -> None:
    while True:
        expired = blobs.c.expires_at < database.now()
        with database.read() as connection:
            if not connection.scalar(sa.select(sa.exists().where(expired))):
                return
        with _taking_turns(database) as connection:
            _delete_some(connection, expired)


def _upload(database: Database, id: str, payload: bytes) -> None:
    starts = range(0, len(payload), CHUNK_BYTES)
    with database.write(durable=False) as connection:
        expiry = database.now() + UPLOAD_SECONDS
        connection.execute(
            blobs.insert().values(id=id, chunks=len(starts), size=len(payload), expires_at=expiry)
        )
    for number, start in enumerate(starts):
        with _taking_turns(database) as connection:
            data = payload[start : start + CHUNK_BYTES]
            connection.execute(chunks.insert(), {"blob": id, "number": number, "data": data})


def _delete_some(connection: sa.Connection, expired: sa.ColumnElement[bool]) -> None:
    # In a fixed order, so that two workers that purge at once cannot deadlock.
    keys = sa.select(chunks.c.blob, chunks.c.number).join(blobs).where(expired).order_by(*chunks.primary_key)
    for blob, number in connection.execute(keys.limit(CHUNKS_PER_DELETE)).all():
        connection.execute(chunks.delete().where(chunks.c.blob == blob, chunks.c.number == number))
    connection.execute(blobs.delete().where(expired, ~sa.exists().where(chunks.c.blob == blobs.c.id)))


@contextmanager
def _taking_turns(database: Database) -> Iterator[sa.Connection]:
    """One transaction of many. SQLite's writers poll for the lock, so they need to find it free at times."""
    with database.write() as connection:
        locked_at = time.monotonic()
        yield connection
    if database.is_sqlite:
        time.sleep((time.monotonic() - locked_at) / 3)
