"""Keeps this worker's lease, and frees the jobs of workers that have lost theirs. DBOS does neither."""

import logging
from contextlib import suppress

from dbos import DBOS

from rsvr.service.errors import Unavailable
from rsvr.service.storage import leases
from rsvr.service.storage.database import Database, outages_as_unavailable

logger = logging.getLogger(__name__)

BEATS_PER_LEASE = 10
# After an outage every lease has run out. The other workers get this many beats to renew theirs.
BEATS_OF_GRACE = 3


class Heartbeat:
    def __init__(self, database: Database, worker_id: str, lease: float) -> None:
        self.interval = lease / BEATS_PER_LEASE
        self._database = database
        self._worker_id = worker_id
        self._lease = lease
        self._beats_in_a_row = 0

    def beat(self) -> None:
        try:
            if not leases.holders(self._database).get(self._worker_id):
                self._beats_in_a_row = 0
            leases.renew(self._database, self._worker_id, self._lease)
        except Unavailable:
            self._beats_in_a_row = 0
            raise
        self._beats_in_a_row += 1

    def take_over(self) -> None:
        with outages_as_unavailable():
            # Read before the leases: a worker has its lease before it takes its first job.
            pending = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
            holders = leases.holders(self._database)
            if holders.get(self._worker_id) and self._beats_in_a_row > BEATS_OF_GRACE:
                if expired := [worker_id for worker_id, alive in holders.items() if not alive]:
                    logger.warning("workers lost", extra={"workers": expired})
                    leases.revoke(self._database, expired)
                holders = {worker_id: alive for worker_id, alive in holders.items() if alive}
            busy = {workflow.executor_id for workflow in pending if workflow.executor_id}
            if gone := busy - holders.keys() - {self._worker_id}:
                DBOS.recover_workflows(sorted(gone))

    def resign(self) -> None:
        with suppress(Unavailable):  # Then the lease runs out by itself.
            leases.revoke(self._database, [self._worker_id])
