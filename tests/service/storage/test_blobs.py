import random

import pytest
import sqlalchemy as sa

from rsvr.service.common.refusals import NotFound
from rsvr.service.storage import blobs, schema

CHUNK = 100


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(blobs, "CHUNK_BYTES", CHUNK)


def stored_rows(database):
    with database.read() as connection:
        tables = (schema.blobs, schema.chunks)
        return [connection.scalar(sa.select(sa.func.count()).select_from(table)) for table in tables]


def test_blobs_of_any_size_last_until_they_are_discarded(database):
    sizes = [0, 1, CHUNK - 1, CHUNK, CHUNK + 1, 2 * CHUNK, 20 * CHUNK + 7]
    payloads = [random.Random(size).randbytes(size) for size in sizes]
    with blobs.write_with(database, *payloads) as (_, ids):
        pass
    blobs.purge(database)
    assert [blobs.read(database, id) for id in ids] == payloads

    with database.write() as connection:
        blobs.discard(connection, ids[-1:])
    with pytest.raises(NotFound):  # Never the part that is left.
        blobs.read(database, ids[-1])
    with database.write() as connection:
        blobs.discard(connection, ids)
    blobs.purge(database)
    assert stored_rows(database) == [0, 0]


def test_a_failed_transaction_leaves_nothing(database):
    with pytest.raises(ZeroDivisionError), blobs.write_with(database, b"small", bytes(9 * CHUNK)):
        raise ZeroDivisionError
    blobs.purge(database)
    assert stored_rows(database) == [0, 0]


def test_an_upload_whose_process_died_is_purged_once_it_expires(database, monkeypatch, eventually):
    for lifetime in (1000, 1):
        monkeypatch.setattr(blobs, "UPLOAD_SECONDS", lifetime)
        # Like a kill, SystemExit leaves no time to tidy up.
        with pytest.raises(SystemExit), blobs.write_with(database, bytes(2 * CHUNK)):
            raise SystemExit
    eventually(lambda: blobs.purge(database) or stored_rows(database)[0] < 2)
    assert stored_rows(database) == [1, 2]


def test_errors_do_not_quote_the_data(database):
    with pytest.raises(sa.exc.IntegrityError) as failure, database.write() as connection:
        connection.execute(schema.chunks.insert(), {"blob": "none", "number": 0, "data": b"salary"})
    assert "salary" not in str(failure.value)
