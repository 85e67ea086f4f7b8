"""How DBOS is set up, on both the side that enqueues and the side that runs."""

from typing import Literal, NamedTuple, Self

import sqlalchemy as sa
from dbos import DBOSClient, DBOSConfig, DBOSPortableJSONSerializer, EnqueueOptions

from rsvr.service.storage.database import Database, Row

Lane = Literal["quick", "long"]

WORKFLOW = "fit"
_APPLICATION = "rsvr"
# Never change it: DBOS runs a workflow only under the version that started it.
_APPLICATION_VERSION = "1"


class Turn(NamedTuple):
    """One of a job's passes through a queue, which is one workflow."""

    job_id: str
    number: int

    @classmethod
    def of(cls, workflow_id: str) -> Self:
        job_id, number = workflow_id.split("-")
        return cls(job_id, int(number))

    @property
    def workflow_id(self) -> str:
        return f"{self.job_id}-{self.number}"


def executor_config(database: Database, worker_id: str) -> DBOSConfig:
    return {
        "name": _APPLICATION,
        "application_version": _APPLICATION_VERSION,
        "executor_id": worker_id,
        "system_database_engine": database.relaxed_engine,
        "serializer": DBOSPortableJSONSerializer(),
        "run_migrations": False,
        # No workflow waits for a message, and the silence on a LISTEN would pass for a frozen server.
        "use_listen_notify": False,
        "notification_listener_polling_interval_sec": 0.2,  # Unused, but a shutdown waits this long.
        "log_level": "WARNING",
    }


class Queues:
    def __init__(self, database: Database) -> None:
        self._client = DBOSClient(
            system_database_engine=database.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=_APPLICATION,
            lazy=True,
        )

    def enqueue(self, connection: sa.Connection, job: Row) -> None:
        """Queue the job's present turn, as part of the caller's transaction."""
        workflow_id = Turn(job.id, job.turn).workflow_id
        options: EnqueueOptions = {
            "workflow_name": WORKFLOW,
            "workflow_id": workflow_id,
            "app_version": _APPLICATION_VERSION,
            "queue_name": job.lane,
            "priority": job.priority,
        }
        self._client.enqueue_in_transaction(connection, options, workflow_id, job.lane)
