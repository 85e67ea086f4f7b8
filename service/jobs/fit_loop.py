"""The fit's side of its pipe. Every message is JSON or a file's bytes.

fit → worker   {"ready": true}, once; the rest is for each job
worker → fit   {"job_id", "options", "threads"}, the table, the test table, the two parts of a `Base`
worker → fit   {"threads"}, whenever its share of the cores changes
fit → worker   {"stage", "fraction"}, any number of times
fit → worker   {"error"}, or {"done": true}, the parts of a `Result`

A file that the job does not have is empty.
"""

import logging
import os
import sys
import threading
import time
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import NamedTuple

import psutil

from rsvr.core.common.errors import FitError, InputError, RsvrError
from rsvr.core.common.parallel import cpu_quota, limit_threads, thread_count
from rsvr.core.features.column_options import ColumnOptions
from rsvr.core.features.preparing import prepare
from rsvr.core.formats.archive import dump_model, load_model
from rsvr.core.model.model import Model
from rsvr.core.options import FitOptions
from rsvr.core.tables import Table, table_from_columns
from rsvr.core.training import train
from rsvr.service.common.children import receive, send
from rsvr.service.jobs.additions import Addition, Base
from rsvr.service.jobs.checking import open_base

logger = logging.getLogger(__name__)

NICENESS = 10
REPORT_SECONDS = 0.1


class Assignment(NamedTuple):
    job_id: str
    options: str
    tables: list[bytes]


class Fitting:
    """Fits one job after another, until the worker kills this process or goes away."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self._orders: SimpleQueue[Assignment] = SimpleQueue()
        self._threads = cpu_quota()
        self._stage = ""
        self._reported_at = 0.0
        self._reporting = threading.Lock()

    def run(self) -> None:
        self._get_ready()
        threading.Thread(target=self._listen, daemon=True).start()
        while True:
            self._serve(self._orders.get())

    def _serve(self, order: Assignment) -> None:
        try:
            files = self._fit(order.options, order.tables)
        except RsvrError as error:
            self._send(error=str(error))
        except MemoryError:
            self._send(error="The fit ran out of memory.")
        except Exception as error:
            logger.exception("fit raised an error", extra={"job_id": order.job_id})
            self._send(error=f"The fit hit an internal error ({type(error).__name__}); see the worker's log.")
        else:
            self._send(done=True)
            for file in files:
                self._pipe.send_bytes(file)

    def _get_ready(self) -> None:
        # First of all: on Linux, a thread that has already started keeps its priority.
        if sys.platform == "win32":
            psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
        else:
            os.nice(NICENESS)
        limit_threads(self._threads)
        # polars' threads would not survive a fork, so they start here, while no job is waiting yet.
        sample = table_from_columns({"x": [0.0, 1.0, 2.5], "y": [0.0, 2.0, 1.0]})
        prepare(Table.from_bytes(sample.to_bytes()), ColumnOptions(target="y"))
        self._send(ready=True)

    def _fit(self, options: str, tables: list[bytes]) -> list[bytes]:
        self._report("read", 0)
        table, test = Table.from_bytes(tables[0]), Table.from_bytes(tables[1]) if tables[1] else None
        if addition := Addition.among(options):
            grown = open_base(Base(*tables[2:])).add(table).newest(addition.keep_rows)
            table, options = grown.table, grown.options.model_dump_json(exclude_unset=True)
            del grown
        tables.clear()  # Frees their memory for the fit.
        trained = train(table, FitOptions.model_validate_json(options), test, self._report)
        fitted = [options.encode(), table.to_bytes()] if addition else [b"", b""]
        summary = trained.model.summary.model_dump_json().encode()
        return [summary, _loadable_file(trained.model), trained.verdicts.to_bytes(), *fitted]

    def _listen(self) -> None:
        """Follow the worker's orders, and do not outlive it."""
        try:
            while True:
                message = receive(self._pipe)
                self._threads = message.pop("threads")
                if message:
                    self._orders.put(
                        Assignment(**message, tables=[self._pipe.recv_bytes() for _ in range(4)])
                    )
        finally:
            os._exit(1)

    def _report(self, stage: str, fraction: float) -> None:
        with self._reporting:
            if self._threads != thread_count():  # Applied here, between two pieces of work.
                limit_threads(self._threads)
            now = time.monotonic()
            if stage != self._stage or now - self._reported_at > REPORT_SECONDS:
                self._stage, self._reported_at = stage, now
                self._send(stage=stage, fraction=round(float(fraction), 3))

    def _send(self, **message: object) -> None:
        send(self._pipe, **message)


def _loadable_file(model: Model) -> bytes:
    """A version that cannot be loaded must never replace one that serves."""
    file = dump_model(model)
    try:
        load_model(file)
    except InputError as error:
        raise FitError(
            f"The fit gave no usable model. Look for extreme values in the table. {error}"
        ) from None
    return file
