"""Which workers are alive: each keeps renewing a lease."""

import sqlalchemy as sa

from rsvr.service.storage.database import Database
from rsvr.service.storage.schema import workers


def renew(database: Database, worker_id: str, seconds: float) -> None:
    with database.write(durable=False) as connection:
        lease = {"alive_until": database.now() + seconds}
        connection.execute(database.upsert(workers, {"id": worker_id, **lease}, lease))


def holders(database: Database) -> dict[str, bool]:
    """Each worker with a lease, and whether that lease still runs."""
    query = sa.select(workers.c.id, workers.c.alive_until > database.now())
    with database.read() as connection:
        return dict(connection.execute(query).all())


def revoke(database: Database, worker_ids: list[str]) -> None:
    with database.write(durable=False) as connection:
        connection.execute(workers.delete().where(workers.c.id.in_(worker_ids)))
