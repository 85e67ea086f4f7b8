"""Each job's life, from acceptance to its one ending.

A job waits in a queue for a *turn*, which is one DBOS workflow. Whatever puts it back (a crash, a
shutdown, a lost worker) numbers a new turn and enqueues it in the same transaction. A worker's writes
apply only while its turn is the current one and the job is unfinished. So one that was given up for
dead, or that races a cancel, changes nothing.
"""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple
from uuid import uuid4

import sqlalchemy as sa

from rsvr.service.common.refusals import Conflict, NotFound, QueueFull
from rsvr.service.common.views import UNFINISHED
from rsvr.service.settings import Settings
from rsvr.service.storage import blobs
from rsvr.service.storage.catalog import Catalog
from rsvr.service.storage.database import Database, Row, advance, page
from rsvr.service.storage.endings import end_job, update_job
from rsvr.service.storage.queues import Lane, Queues, Turn
from rsvr.service.storage.schema import jobs, models, versions

# Workers are lost for reasons of their own, so this is generous. It stops a job that takes them down.
MAX_LOST_WORKERS = 10

_WAITING = "waiting"  # the stage of a queued job that has no workflow yet
_EARLIER = jobs.alias("earlier")
_IS_BEHIND_ANOTHER = sa.exists().where(
    _EARLIER.c.model == jobs.c.model, _EARLIER.c.status.in_(UNFINISHED), _EARLIER.c.number < jobs.c.number
)
_HAS_VERSION = sa.exists().where(versions.c.job == jobs.c.id)


@dataclass(frozen=True)
class Submission:
    model: str
    promote: bool
    options: str
    warnings: list[str]
    lane: Lane
    priority: int
    idempotency_key: str | None = None
    fingerprint: str | None = None


class Result(NamedTuple):
    summary: bytes
    model: bytes
    verdicts: bytes
    options: bytes = b""
    table: bytes = b""
    """With `options`, what was fitted, if that is not what the job holds."""


class Ledger:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._settings = settings
        self._catalog = Catalog(database)
        self._queues = Queues(database)

    def get(self, job_id: str) -> Row:
        with self._database.read() as connection:
            return _get(connection, job_id)

    def get_all(self, job_ids: Collection[str]) -> list[Row]:
        with self._database.read() as connection:
            return list(connection.execute(jobs.select().where(jobs.c.id.in_(list(job_ids)))))

    def page(self, limit: int, offset: int, **wanted: str | None) -> tuple[int, list[Row]]:
        query = jobs.select().filter_by(**{column: value for column, value in wanted.items() if value})
        with self._database.read() as connection:
            return page(connection, query.order_by(jobs.c.number.desc()), limit, offset)

    def going_live(self, model: str) -> list[Row]:
        """The model's unfinished jobs that will go live if they succeed, newest first."""
        is_settled = sa.exists().where(models.c.name == model, models.c.settled_through >= jobs.c.number)
        query = jobs.select().where(
            jobs.c.model == model, jobs.c.status.in_(UNFINISHED), jobs.c.promote, ~is_settled
        )
        with self._database.read() as connection:
            return list(connection.execute(query.order_by(jobs.c.number.desc())))

    def counts(self) -> dict[str, int]:
        query = sa.select(jobs.c.status, sa.func.count()).group_by(jobs.c.status)
        with self._database.read() as connection:
            return dict(connection.execute(query).all())

    def require_room(self, idempotency_key: str | None) -> None:
        """Raise QueueFull, unless there is room or the key already has its job."""
        with self._database.read() as connection:
            if not _with_key(connection, idempotency_key):
                self._require_room(connection)

    def accept(self, submission: Submission, table: bytes, test: bytes | None, waits: bool = False) -> Row:
        """The new job, or the earlier one with its idempotency key.

        One that `waits` gets its first turn only when its model's earlier jobs have ended.
        """
        with self._database.read() as connection:  # Before the upload, which may be long.
            if earlier := self._admit(connection, submission):
                return earlier
        with blobs.write_with(self._database, table, *([test] if test else [])) as (connection, ids):
            number = advance(connection, "jobs")
            if earlier := self._admit(connection, submission):
                blobs.discard(connection, ids)
                return earlier
            insert = jobs.insert().values(
                **vars(submission),
                id=uuid4().hex,
                number=number,
                status="queued",
                stage="queued",
                table_blob=ids[0],
                test_blob=ids[1] if test else None,
                created_at=self._database.now(),
            )
            job = connection.execute(insert.returning(jobs)).one()
            if waits and _holds(connection, job, _IS_BEHIND_ANOTHER):
                return update_job(connection, job, stage=_WAITING)
            self._queues.enqueue(connection, job)
            return job

    def release_waiting(self) -> list[Row]:
        """Queue each waiting job that no longer has another before it."""
        free = jobs.select().where(jobs.c.status == "queued", jobs.c.stage == _WAITING, ~_IS_BEHIND_ANOTHER)
        with self._database.read() as connection:
            if not connection.execute(free).first():
                return []
        with self._database.write() as connection:
            locked = connection.execute(free.order_by(jobs.c.number).with_for_update(of=jobs)).all()
            return [self._requeue(connection, job) for job in locked]

    def cancel(self, job_id: str) -> Row:
        with self._database.write() as connection:
            job = _get(connection, job_id, lock=True)
            return job if job.finished_at else end_job(self._database, connection, job, "cancelled")

    def start(self, turn: Turn) -> Row | None:
        """The job, if it is now this worker's to run."""
        with self._database.write(durable=False) as connection:
            job = _lock(connection, turn)
            if job and job.status == "queued":
                started = {"attempts": job.attempts + 1, "started_at": self._database.now()}
                return update_job(connection, job, status="running", stage="read", **started)
            # A turn that has already started comes round again only if its worker was lost.
            if job and job.lost_workers + 1 < MAX_LOST_WORKERS:
                self._requeue(connection, job, lost_workers=job.lost_workers + 1)
            elif job:
                error = f"The job's worker was lost {MAX_LOST_WORKERS} times while running it."
                end_job(self._database, connection, job, "failed", error=error)
            return None

    def report(self, turn: Turn, stage: str, fraction: float) -> bool:
        """Record progress. False means that the fit is no longer wanted."""
        with self._database.read() as connection:
            known = connection.execute(
                sa.select(jobs.c.stage, jobs.c.fraction).where(_is_current(turn))
            ).first()
        if known and tuple(known) != (stage, fraction):
            with self._database.write(durable=False) as connection:
                connection.execute(
                    jobs.update().where(_is_current(turn)).values(stage=stage, fraction=fraction)
                )
        return known is not None

    def succeed(self, turn: Turn, result: Result, stage: str, base: int | None = None) -> Row | None:
        """`base` is the version whose rows an addition has built on."""
        summary = json.loads(result.summary)
        files = result.model, result.verdicts, *([result.table] if result.table else [])
        with blobs.write_with(self._database, *files) as (connection, ids):
            self._catalog.lock(connection)
            job = _lock(connection, turn)
            if not job:
                blobs.discard(connection, ids)
                return None
            if base is not None and not self._catalog.has(connection, job.model, base):
                blobs.discard(connection, ids)
                error = f"{job.model}:{base}, which this job built on, was deleted. Send the rows again."
                return end_job(self._database, connection, job, "cancelled", error=error)
            if result.table:
                blobs.discard(connection, [job.table_blob])
                job = update_job(connection, job, options=result.options.decode(), table_blob=ids[2])
            version, overruled = self._catalog.add_fitted(
                connection,
                job,
                summary=result.summary.decode(),
                model_blob=ids[0],
                verdicts_blob=ids[1],
                table_blob=job.table_blob,
            )
            if overruled:
                summary["warnings"].append(f"This version did not go live, since {overruled}.")
            outcome = {"version": version, "metrics": summary["metrics"], "warnings": summary["warnings"]}
            return end_job(self._database, connection, job, "succeeded", stage=stage, fraction=1, **outcome)

    def fail(self, turn: Turn, error: str) -> Row | None:
        with self._database.write() as connection:
            job = _lock(connection, turn)
            return job and end_job(self._database, connection, job, "failed", error=error)

    def retry(self, turn: Turn, crash: str) -> Row | None:
        """Queue the job again after a crash, or fail it if it has had all its tries."""
        with self._database.write() as connection:
            job = _lock(connection, turn)
            if job and job.crashes + 1 >= self._settings.job_attempts:
                return end_job(
                    self._database, connection, job, "failed", error=f"{crash} Tries: {job.crashes + 1}."
                )
            return job and self._requeue(connection, job, crashes=job.crashes + 1)

    def put_back(self, turn: Turn, lane: Lane) -> Row | None:
        """Queue the job again, through no fault of its own."""
        with self._database.write() as connection:
            job = _lock(connection, turn)
            return job and self._requeue(connection, job, lane=lane)

    def forget(self, seconds: float, most: int) -> bool:
        """Remove some jobs that ended so long ago and have no version, with their keys. False if none had."""
        old = sa.select(jobs.c.id).where(jobs.c.finished_at < self._database.now() - seconds, ~_HAS_VERSION)
        with self._database.read() as connection:
            ids = connection.scalars(old.limit(most)).all()
        if ids:
            with self._database.write(durable=False) as connection:
                connection.execute(jobs.delete().where(jobs.c.id.in_(ids)))
        return bool(ids)

    def _admit(self, connection: sa.Connection, submission: Submission) -> Row | None:
        """The job that this submission repeats, if any. Raises if it may not be accepted."""
        earlier = _with_key(connection, submission.idempotency_key)
        if not earlier:
            self._require_room(connection)
        elif earlier.fingerprint != submission.fingerprint:
            raise Conflict(f"This Idempotency-Key belongs to job {earlier.id}, whose request differed.")
        elif earlier.version and not _holds(connection, earlier, _HAS_VERSION):
            raise Conflict(
                f"This Idempotency-Key belongs to job {earlier.id}, whose version {earlier.model}:"
                f"{earlier.version} has been deleted. Send a new key to fit again."
            )
        return earlier

    def _require_room(self, connection: sa.Connection) -> None:
        queued = connection.execute(sa.select(sa.func.count()).where(jobs.c.status == "queued")).scalar_one()
        if queued >= self._settings.max_queued_jobs:
            raise QueueFull(f"The queue is full, at {queued} jobs (RSVR_MAX_QUEUED_JOBS). Try again later.")

    def _requeue(self, connection: sa.Connection, job: Row, **changes: Any) -> Row:
        job = update_job(
            connection, job, status="queued", stage="queued", fraction=0, turn=job.turn + 1, **changes
        )
        self._queues.enqueue(connection, job)
        return job


def _get(connection: sa.Connection, job_id: str, *, lock: bool = False) -> Row:
    query = jobs.select().where(jobs.c.id == job_id)
    well_formed = re.fullmatch("[0-9a-f]{32}", job_id)
    if well_formed and (job := connection.execute(query.with_for_update() if lock else query).first()):
        return job
    raise NotFound(f"There is no job {job_id[:120]!r}.")


def _holds(connection: sa.Connection, job: Row, condition: sa.Exists) -> bool:
    return bool(connection.scalar(sa.select(condition).where(jobs.c.id == job.id)))


def _with_key(connection: sa.Connection, key: str | None) -> Row | None:
    return connection.execute(jobs.select().where(jobs.c.idempotency_key == key)).first() if key else None


def _is_current(turn: Turn) -> sa.ColumnElement[bool]:
    return sa.and_(jobs.c.id == turn.job_id, jobs.c.turn == turn.number, jobs.c.finished_at.is_(None))


def _lock(connection: sa.Connection, turn: Turn) -> Row | None:
    return connection.execute(jobs.select().where(_is_current(turn)).with_for_update()).first()
