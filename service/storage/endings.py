"""A job's one ending, which its worker, a cancel or the deletion of its model may bring."""

from typing import Any

import sqlalchemy as sa

from rsvr.service.storage import blobs
from rsvr.service.storage.database import Database, Row
from rsvr.service.storage.schema import jobs


def end_job(database: Database, connection: sa.Connection, job: Row, status: str, **changes: Any) -> Row:
    """The caller has locked the job, and found it unfinished."""
    # On success the training table passes to the new version.
    blobs.discard(connection, [job.test_blob, None if status == "succeeded" else job.table_blob])
    ended = {"finished_at": database.now(), "table_blob": None, "test_blob": None}
    return update_job(connection, job, status=status, **ended, **changes)


def update_job(connection: sa.Connection, job: Row, **changes: Any) -> Row:
    return connection.execute(jobs.update().where(jobs.c.id == job.id).values(changes).returning(jobs)).one()
