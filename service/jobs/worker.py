"""The DBOS workflow that runs one turn of a job, and the worker's start and stop."""

import logging
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Self, TypeVar
from uuid import uuid4

from dbos import DBOS

from rsvr.core.common.parallel import cpu_quota
from rsvr.service.common.background import every
from rsvr.service.common.logs import configure_logging, log_context
from rsvr.service.common.refs import Ref
from rsvr.service.common.refusals import Conflict, Damaged, NotFound, Unavailable
from rsvr.service.jobs.additions import Addition, Base
from rsvr.service.jobs.attempt import Attempt, Stopped
from rsvr.service.jobs.processes import Nursery
from rsvr.service.jobs.slots import CAPACITY, Slots, Ticket
from rsvr.service.jobs.takeover import Heartbeat, Takeover
from rsvr.service.settings import Settings
from rsvr.service.storage import blobs
from rsvr.service.storage.catalog import Catalog
from rsvr.service.storage.database import Database, Row, outages_as_unavailable
from rsvr.service.storage.ledger import Ledger
from rsvr.service.storage.migrate import open_database
from rsvr.service.storage.queues import WORKFLOW, Lane, Turn, executor_config

logger = logging.getLogger(__name__)

Value = TypeVar("Value")

POLL_SECONDS = 0.25
PURGE_SECONDS = 2
RETRY_SECONDS = 0.5
FORGET_SECONDS = 600
FORGOTTEN_AT_ONCE = 500
# How many jobs a worker takes from each queue. One more quick job than can run, so that it sees one wait.
TAKEN: dict[Lane, int] = {"quick": CAPACITY + 1, "long": 1}


class Halted(BaseException):
    """Leaves a workflow pending, for another worker to recover. An Exception would end it as failed."""


class Worker:
    def __init__(
        self, database: Database, settings: Settings, on_change: Callable[[str], None] = lambda job_id: None
    ) -> None:
        self.id = f"{socket.gethostname()}-{uuid4().hex[:12]}"
        self._database = database
        self._settings = settings
        self._on_change = on_change
        self._ledger = Ledger(database, settings)
        self._slots = Slots(cpu_quota())
        self._attempts: dict[Turn, Attempt] = {}
        self._stopping = threading.Event()

    @contextmanager
    def running(self) -> Iterator[Self]:
        """Work until the block ends. Fits that are under way then go back to the queue."""
        heartbeat = Heartbeat(self._database, self.id, self._settings.worker_lease)
        with ExitStack() as stack:
            nursery = stack.enter_context(closing(Nursery(self._settings.job_start_method)))
            heartbeat.beat()
            stack.callback(heartbeat.resign)

            def beat() -> None:
                if not nursery.is_barren:  # A worker that can run no fit must not pass for alive.
                    heartbeat.beat()

            stack.enter_context(every(heartbeat.interval, beat))
            stack.callback(self._stop)
            self._launch(nursery)
            takeover = Takeover(heartbeat, self._ledger, self._slots.is_empty)
            stack.enter_context(every(heartbeat.interval, takeover.take_over))
            stack.enter_context(every(POLL_SECONDS, self._report_progress))
            stack.enter_context(every(POLL_SECONDS, self._release_waiting))
            stack.enter_context(every(PURGE_SECONDS, self._purge))
            stack.enter_context(every(min(self._settings.job_retention, FORGET_SECONDS), self._forget))
            logger.info("worker started", extra={"worker": self.id})
            yield self
        logger.info("worker stopped", extra={"worker": self.id})

    def wake(self, lane: str) -> None:
        """Look at that queue now."""
        if not self._stopping.is_set():
            DBOS.wake_queue(lane)

    def _launch(self, nursery: Nursery) -> None:
        @DBOS.step(name="take_turn")
        def take_turn(workflow_id: str, lane: str) -> None:
            turn, ticket = Turn.of(workflow_id), Ticket(long=lane == "long")
            with log_context(job_id=turn.job_id), self._slots.hold(ticket):
                try:
                    self._take_turn(turn, ticket, nursery)
                except Exception:
                    logger.exception("turn failed")  # DBOS's own line lacks the job's id.
                    raise

        # One step that is safe to repeat, since the ledger says where a job stands. So any later
        # release can recover the workflow, as long as the names and arguments here stay.
        @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=None)
        def fit(workflow_id: str, lane: str) -> None:
            take_turn(workflow_id, lane)
            self.wake(lane)

        with outages_as_unavailable():
            DBOS(config=executor_config(self._database, self.id))
            DBOS.launch()
            for lane, taken in TAKEN.items():
                DBOS.register_queue(lane, worker_concurrency=taken, polling_interval_sec=POLL_SECONDS)

    def _take_turn(self, turn: Turn, ticket: Ticket, nursery: Nursery) -> None:
        """Returns only when the job has ended or has a later turn, so none is ever left with no workflow."""
        if self._stopping.is_set():
            raise Halted
        job = self._patiently(lambda: self._ledger.start(turn))
        job = job and self._attempt(turn, job, ticket, nursery)
        self._on_change(turn.job_id)
        if job:  # Its error is not logged, since that may quote cells.
            logger.info(f"job {job.status}", extra={"model": job.model, "version": job.version})
        if self._stopping.is_set():  # DBOS is closing, and could not record that the workflow has ended.
            raise Halted

    def _attempt(self, turn: Turn, job: Row, ticket: Ticket, nursery: Nursery) -> Row | None:
        attempt = self._attempts[turn] = Attempt(job, ticket, self._slots, self._settings)
        if self._stopping.is_set():
            attempt.interrupt()
        try:
            base, tables = self._inputs(job)
            result = attempt.run(nursery, tables)
            record = partial(self._ledger.succeed, turn, result, attempt.progress[0], base)
        except Stopped as stopped:
            if stopped.how == "crashed":
                logger.warning("fit crashed", extra={"reason": stopped.reason})
            record = {
                "failed": partial(self._ledger.fail, turn, stopped.reason),
                "crashed": partial(self._ledger.retry, turn, stopped.reason),
                "interrupted": partial(self._ledger.put_back, turn, "long" if ticket.long else "quick"),
            }[stopped.how]
        finally:
            del self._attempts[turn]
        return self._patiently(record)

    def _read(self, blob: str | None) -> bytes:
        try:
            return self._patiently(lambda: blobs.read(self._database, blob)) if blob else b""
        except NotFound:  # The job has just been cancelled, in which case this is not recorded.
            raise Stopped("failed", "The job's data is missing from the database.") from None

    def _inputs(self, job: Row) -> tuple[int | None, list[bytes]]:
        """The version that an addition builds on, and the files that the fit's process takes."""
        own = [self._read(job.table_blob), self._read(job.test_blob)]
        if not Addition.among(job.options):
            return None, [*own, *Base()]
        catalog = Catalog(self._database)
        try:
            live = self._patiently(lambda: catalog.find(Ref(job.model)))
            return live.version, [*own, *self._patiently(lambda: Base.of(catalog, live))]
        except (NotFound, Conflict, Damaged) as refusal:
            raise Stopped("failed", f"There is no table to add the rows to. {refusal}") from None

    def _release_waiting(self) -> None:
        for job in self._ledger.release_waiting():
            self.wake(job.lane)

    def _patiently(self, action: Callable[[], Value]) -> Value:
        """Outlast an outage, so that a finished fit is not thrown away."""
        while True:
            with suppress(Unavailable):
                return action()
            if self._stopping.wait(RETRY_SECONDS):
                raise Halted

    def _report_progress(self) -> None:
        for turn, attempt in self._attempts.copy().items():
            if not self._ledger.report(turn, *attempt.progress):
                attempt.interrupt()

    def _purge(self) -> None:
        blobs.purge(self._database)

    def _forget(self) -> None:
        """Remove the records of work that ended longer ago than the retention."""
        retention = self._settings.job_retention
        while self._ledger.forget(retention, FORGOTTEN_AT_ONCE):
            pass
        before = (datetime.now(UTC) - timedelta(seconds=min(retention, time.time()))).isoformat()
        with outages_as_unavailable():
            while ended := DBOS.list_workflows(
                status="SUCCESS",
                end_time=before,
                limit=FORGOTTEN_AT_ONCE,
                load_input=False,
                load_output=False,
            ):
                DBOS.delete_workflows([workflow.workflow_id for workflow in ended])

    def _stop(self) -> None:
        self._stopping.set()
        DBOS.destroy(destroy_registry=True)  # First, or it would take again the jobs that are put back.
        for attempt in self._attempts.copy().values():
            attempt.interrupt()
        self._slots.wait_until_empty(self._settings.database_timeout)


def run_worker(settings: Settings) -> None:
    """Work until SIGTERM or SIGINT."""
    configure_logging(settings.log_level)
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    with open_database(settings) as database, Worker(database, settings).running():
        while not stop.wait(POLL_SECONDS):  # On Windows, no signal interrupts a wait.
            pass
