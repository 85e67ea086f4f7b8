"""One try at one job: hand it to a process, and watch that until it ends or has to be stopped."""

import logging
import threading
from dataclasses import dataclass
from typing import Literal

from rsvr.service.common.children import DIED, Child, receive, send
from rsvr.service.jobs.processes import Nursery, cause_of_death
from rsvr.service.jobs.slots import Slots, Ticket
from rsvr.service.settings import Settings
from rsvr.service.storage.database import Row
from rsvr.service.storage.ledger import Result

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.1
QUICK_CPU_SECONDS = 4


@dataclass
class Stopped(Exception):
    """The attempt gave no model. A job that `failed` would fail again; one that `crashed` might not."""

    how: Literal["failed", "crashed", "interrupted"]
    reason: str = ""


class Attempt:
    """Nothing here uses the database, so the limits hold while that is down."""

    def __init__(self, job: Row, ticket: Ticket, slots: Slots, settings: Settings) -> None:
        self.progress: tuple[str, float] = job.stage, job.fraction
        self._job = job
        self._ticket = ticket
        self._slots = slots
        self._time_limit = settings.job_time_limit
        self._memory_limit = settings.job_memory_limit
        self._process: Child | None = None
        self._interrupted = False
        self._killing = threading.Lock()

    def interrupt(self) -> None:
        """Stop the fit at once, from any thread."""
        with self._killing:
            self._interrupted = True
            if self._process:
                self._process.kill()

    def run(self, nursery: Nursery, tables: list[bytes]) -> Result:
        """Empties `tables` once the process has them. Raises Stopped."""
        self._process = process = self._take_process(nursery)
        logger.info("fit started", extra={"pid": process.pid, "attempt": self._job.attempts})
        reusable = False
        try:
            with process.limited(self._time_limit, self._memory_limit):
                result = self._supervise(process, tables)
            # A new process costs more than a small fit. One that has done much work may hold much memory.
            reusable = not (self._ticket.long or process.passed) and process.cpu_seconds() < QUICK_CPU_SECONDS
            return result
        except DIED:
            if self._interrupted:
                raise Stopped("interrupted") from None
            if process.passed:
                limit = {
                    "time": f"{self._time_limit:g} seconds (RSVR_JOB_TIME_LIMIT)",
                    "memory": f"{self._memory_limit / 2**20:,.0f} MiB (RSVR_JOB_MEMORY_LIMIT)",
                }[process.passed]
                raise Stopped("failed", f"The fit passed its {process.passed} limit of {limit}.") from None
            raise Stopped("crashed", cause_of_death(process)) from None
        finally:
            with self._killing:
                self._process = None
            if reusable and not self._interrupted:
                nursery.put(process)
            else:
                process.close()

    def _take_process(self, nursery: Nursery) -> Child:
        while not self._interrupted:
            try:
                if process := nursery.take(TICK_SECONDS):
                    return process
            except ChildProcessError:
                raise Stopped(
                    "crashed", "The worker cannot start a process for the fit; see its log."
                ) from None
        raise Stopped("interrupted")

    def _supervise(self, process: Child, tables: list[bytes]) -> Result:
        cpu_before = process.cpu_seconds()
        threads = self._slots.threads_each()
        send(process.pipe, job_id=self._job.id, options=self._job.options, threads=threads)
        while tables:
            process.pipe.send_bytes(tables.pop(0))
        while True:
            message = receive(process.pipe) if process.pipe.poll(TICK_SECONDS) else {}
            if "done" in message:
                return Result(*(process.pipe.recv_bytes() for _ in Result._fields))
            if "error" in message:
                raise Stopped("failed", message["error"])
            if "stage" in message:
                self.progress = message["stage"], message["fraction"]
            # By CPU time, so that a busy machine does not make a small job look long.
            self._ticket.long |= process.cpu_seconds() - cpu_before > QUICK_CPU_SECONDS
            if self._interrupted or self._slots.must_give_way(self._ticket):
                raise Stopped("interrupted")
            if (share := self._slots.threads_each()) != threads:
                send(process.pipe, threads=(threads := share))
