"""Accepting fits, and following them to their end."""

import hashlib
import logging
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import get_args

from rsvr.service.common.refs import Ref, check_name
from rsvr.service.common.refusals import NotFound
from rsvr.service.common.views import Job, JobProgress, Page, Status
from rsvr.service.jobs.additions import Addition, Base
from rsvr.service.jobs.checking import CheckedFit
from rsvr.service.jobs.watching import Watchers
from rsvr.service.registry.cache import ModelCache
from rsvr.service.settings import Settings
from rsvr.service.storage import blobs, leases
from rsvr.service.storage.catalog import Catalog
from rsvr.service.storage.database import Database, Row
from rsvr.service.storage.ledger import Ledger, Submission
from rsvr.service.storage.queues import Lane

logger = logging.getLogger(__name__)


class Jobs:
    def __init__(self, database: Database, cache: ModelCache, settings: Settings) -> None:
        self._database = database
        self._cache = cache
        self._ledger = Ledger(database, settings)
        self.watchers = Watchers(self._get_all)
        self.wake_worker: Callable[[Lane], None] = lambda lane: None

    def require_room(self, idempotency_key: str | None = None) -> None:
        """Raise QueueFull if `submit` would, to spare reading an upload."""
        self._ledger.require_room(_stored_key(idempotency_key))

    def base(self, name: str, on_size: Callable[[int], None]) -> Base:
        """What rows that are added to this model would join, if its unfinished fits succeed."""
        check_name(name)
        catalog = Catalog(self._database)
        base = self._awaited_base(name) or Base.of(catalog, catalog.find(Ref(name)))
        on_size(len(base.table))
        return base

    def submit(self, fit: CheckedFit, idempotency_key: str | None = None) -> Job:
        """Once this returns, the job will end exactly once."""
        key = _stored_key(idempotency_key)
        fingerprint = key and _digest(f"{fit.name} {fit.promote} {fit.options}".encode(), fit.table, fit.test)
        submission = Submission(
            fit.name, fit.promote, fit.options, fit.warnings, fit.lane, fit.priority, key, fingerprint
        )
        job = self._ledger.accept(submission, fit.table, fit.test, waits=bool(Addition.among(fit.options)))
        self.wake_worker(fit.lane)
        logger.info("job accepted", extra={"job_id": job.id, "model": fit.name, "rows": fit.rows})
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
        self.watchers.notify(id)
        logger.info("cancel requested", extra={"job_id": id, "status": job.status})
        return self._views([job])[0]

    def counts(self) -> dict[Status, int]:
        counts = self._ledger.counts()
        return {status: counts.get(status, 0) for status in get_args(Status)}

    def workers_alive(self) -> int:
        return sum(leases.holders(self._database).values())

    def _awaited_base(self, name: str) -> Base | None:
        for job in self._ledger.going_live(name):
            if not Addition.among(job.options):
                with suppress(NotFound):  # It has just failed, or been cancelled.
                    return Base(job.options.encode(), blobs.read(self._database, job.table_blob))
        return None

    def _get_all(self, ids: Collection[str]) -> list[Job]:
        return self._views(self._ledger.get_all(ids))

    def _views(self, rows: list[Row]) -> list[Job]:
        if any(row.status == "succeeded" for row in rows):
            self._cache.refresh()  # Whoever hears of a new version must get it from their next prediction.
        return [
            Job(**row._asdict(), progress=JobProgress(stage=row.stage, fraction=row.fraction)) for row in rows
        ]


def _stored_key(idempotency_key: str | None) -> str | None:
    return _digest(idempotency_key.encode()) if idempotency_key else None


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()
