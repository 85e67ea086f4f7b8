"""Accepting fits, and following them to their end."""

import asyncio
import hashlib
import logging
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from typing import get_args

from rsvr.core.options import FitOptions
from rsvr.core.tables import Table
from rsvr.core.training import check
from rsvr.service.common.refs import DEFAULT_MODEL, check_name
from rsvr.service.common.refusals import Unavailable
from rsvr.service.common.views import Job, JobProgress, Page, Status
from rsvr.service.jobs.signals import JobSignals
from rsvr.service.registry.cache import ModelCache
from rsvr.service.settings import Settings
from rsvr.service.storage import leases
from rsvr.service.storage.database import Database, Row
from rsvr.service.storage.ledger import Ledger, Submission
from rsvr.service.storage.queues import Lane

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.2  # For changes that other processes make.
QUICK_CELLS = 200_000
QUICK_EPOCHS = 10_000


class Jobs:
    def __init__(
        self,
        database: Database,
        cache: ModelCache,
        signals: JobSignals,
        settings: Settings,
        wake_worker: Callable[[Lane], None] | None,
    ) -> None:
        self._database = database
        self._cache = cache
        self._signals = signals
        self._wake_worker = wake_worker
        self._ledger = Ledger(database, settings)

    def require_room(self, idempotency_key: str | None = None) -> None:
        """Raise QueueFull if `submit` would, to spare reading an upload."""
        self._ledger.require_room(_stored_key(idempotency_key))

    def submit(
        self,
        table: Table,
        options: FitOptions,
        *,
        name: str = DEFAULT_MODEL,
        test: Table | None = None,
        promote: bool = True,
        idempotency_key: str | None = None,
    ) -> Job:
        """Check the request and store it. Once this returns, the job will end exactly once."""
        check_name(name)
        warnings = check(table, options, test)
        request = options.model_dump_json(exclude_unset=True)
        rows, test_rows = table.to_bytes(), None if test is None else test.to_bytes()
        key = _stored_key(idempotency_key)
        fingerprint = key and _digest(f"{name} {promote} {request}".encode(), rows, test_rows or b"")
        lane, priority = _place_in_queue(table, options)
        submission = Submission(name, promote, request, warnings, lane, priority, key, fingerprint)
        job = self._ledger.accept(submission, rows, test_rows)
        if self._wake_worker:
            self._wake_worker(lane)
        logger.info("job accepted", extra={"job_id": job.id, "model": name, "rows": len(table)})
        return self._views([job])[0]

    def get(self, id: str) -> Job:
        return self._views([self._ledger.get(id)])[0]

    def page(
        self, limit: int = 100, offset: int = 0, status: Status | None = None, model: str | None = None
    ) -> Page[Job]:
        if model is not None:
            check_name(model, "model")
        total, rows = self._ledger.page(limit, offset, status=status, model=model)
        return Page(total=total, items=self._views(rows))

    def cancel(self, id: str) -> Job:
        """A job that has already finished stays as it is."""
        job = self._ledger.cancel(id)
        self._signals.notify(id)
        logger.info("cancel requested", extra={"job_id": id, "status": job.status})
        return self._views([job])[0]

    def counts(self) -> dict[Status, int]:
        counts = self._ledger.counts()
        return {status: counts.get(status, 0) for status in get_args(Status)}

    def workers_alive(self) -> int:
        return sum(leases.holders(self._database).values())

    async def wait(self, id: str, seconds: float) -> Job:
        """The job once it has finished, or as it is after `seconds`."""
        async with aclosing(self.events(id)) as events:
            job = await anext(events)
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    while not job.finished:
                        job = await anext(events)
        return job

    async def events(self, id: str, until: Callable[[], bool] = lambda: False) -> AsyncGenerator[Job, None]:
        """The job as it is, then after each change until it has finished or `until()`.

        An outage only pauses this.
        """
        with self._signals.subscribe(id) as changed:
            job = await asyncio.to_thread(self.get, id)
            yield job
            while not job.finished and not until():
                with suppress(TimeoutError):
                    async with asyncio.timeout(POLL_SECONDS):
                        await changed.wait()
                changed.clear()
                previous = job
                with suppress(Unavailable):
                    job = await asyncio.to_thread(self.get, id)
                if job != previous:
                    yield job

    def _views(self, rows: list[Row]) -> list[Job]:
        if any(row.status == "succeeded" for row in rows):
            self._cache.refresh()  # Whoever hears of a new version must get it from their next prediction.
        return [
            Job(**row._asdict(), progress=JobProgress(stage=row.stage, fraction=row.fraction)) for row in rows
        ]


def _place_in_queue(table: Table, options: FitOptions) -> tuple[Lane, int]:
    """A guess at the lane, which the worker corrects, and a rank within it: lowest first."""
    cells = len(table) * len(table.columns)
    if cells > QUICK_CELLS or (options.params.epochs or 0) > QUICK_EPOCHS:
        return "long", 1
    return "quick", len(str(len(table)))  # Tables of one order of magnitude keep their order.


def _stored_key(idempotency_key: str | None) -> str | None:
    return _digest(idempotency_key.encode()) if idempotency_key else None


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()
