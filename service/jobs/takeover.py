"""Keeps this worker's lease, and frees the jobs that nobody is running any more. DBOS does neither."""

import logging
from collections.abc import Callable
from contextlib import suppress

from dbos import DBOS

from rsvr.service.common.refusals import Unavailable
from rsvr.service.storage import leases
from rsvr.service.storage.database import Database, outages_as_unavailable
from rsvr.service.storage.ledger import Ledger
from rsvr.service.storage.queues import Turn

logger = logging.getLogger(__name__)

BEATS_PER_LEASE = 10
# After an outage every lease has run out. The other workers get this many beats to renew theirs.
BEATS_OF_GRACE = 3


class Heartbeat:
    def __init__(self, database: Database, worker_id: str, lease: float) -> None:
        self.worker_id = worker_id
        self.interval = lease / BEATS_PER_LEASE
        self._database = database
        self._lease = lease
        self._beats_in_a_row = 0

    def beat(self) -> None:
        try:
            if not leases.holders(self._database).get(self.worker_id):
                self._beats_in_a_row = 0
            leases.renew(self._database, self.worker_id, self._lease)
        except Unavailable:
            self._beats_in_a_row = 0
            raise
        self._beats_in_a_row += 1

    def living_workers(self) -> set[str]:
        """A lapsed lease counts against its holder only if this worker had no trouble renewing its own."""
        steady = self._beats_in_a_row >= BEATS_OF_GRACE
        holders = leases.holders(self._database)
        lapsed = [worker_id for worker_id, alive in holders.items() if not alive]
        if not (lapsed and steady and holders.get(self.worker_id)):
            return {*holders, self.worker_id}
        logger.warning("workers lost", extra={"workers": lapsed})
        leases.revoke(self._database, lapsed)
        return holders.keys() - lapsed

    def resign(self) -> None:
        with suppress(Unavailable):  # Then the lease runs out by itself.
            leases.revoke(self._database, [self.worker_id])


class Takeover:
    """A mistake here costs only time, since the ledger lets each job end once."""

    def __init__(self, heartbeat: Heartbeat, ledger: Ledger, is_idle: Callable[[], bool]) -> None:
        self._heartbeat = heartbeat
        self._ledger = ledger
        self._is_idle = is_idle
        self._unattended: set[str] = set()

    def take_over(self) -> None:
        with outages_as_unavailable():
            self._recover_pending()
            self._retry_failed()

    def _recover_pending(self) -> None:
        # Read before the leases: a worker has its lease before it takes its first job.
        pending = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
        owners = {workflow.executor_id for workflow in pending if workflow.executor_id}
        gone = owners - self._heartbeat.living_workers()

        # On a full disk, DBOS can drop one of this worker's own workflows without recording it.
        me = self._heartbeat.worker_id
        mine = {workflow.workflow_id for workflow in pending if workflow.executor_id == me}
        before, self._unattended = self._unattended, mine if self._is_idle() else set()
        if before & self._unattended:
            gone.add(me)
        if gone:
            DBOS.recover_workflows(sorted(gone))

    def _retry_failed(self) -> None:
        for workflow in DBOS.list_workflows(status="ERROR", load_input=False, load_output=False):
            self._ledger.retry(
                Turn.of(workflow.workflow_id), "The worker hit an internal error; see its log."
            )
            DBOS.delete_workflow(workflow.workflow_id)
