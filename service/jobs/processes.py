"""The processes that fits run in. Each runs one at a time, and they are forked ahead of need."""

import json
import logging
import multiprocessing
import os
import signal
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import psutil

logger = logging.getLogger(__name__)

_context = multiprocessing.get_context("forkserver")
# A child imports the main script again, which is quick if the command line is loaded already.
_context.set_forkserver_preload(["rsvr.service.jobs.preload", "rsvr.service.cli"])

MAX_IDLE = 3
MAX_FAILED_STARTS = 3
DIED = (EOFError, OSError, psutil.Error)
"""What using a process raises once it is dead."""


def _serve(pipe: Connection) -> None:
    from rsvr.service.jobs.fit_loop import Fitting  # The worker itself needs no numerics.

    with suppress(OSError):  # The worker has gone.
        Fitting(pipe).run()


class FitProcess:
    """The worker's handle on one child. `fit_loop` describes the messages."""

    def __init__(self) -> None:
        self.pipe, far_end = _context.Pipe()
        with far_end:
            self._process = _context.Process(target=_serve, args=(far_end,), name="rsvr-fit")
            self._process.start()
        # Unlike multiprocessing's, this handle still works if the fork server dies.
        self._handle = psutil.Process(self._process.pid)
        self.pid = self._handle.pid

    def send(self, **message: object) -> None:
        self.pipe.send_bytes(json.dumps(message).encode())

    def receive(self, timeout: float | None) -> dict[str, Any]:
        """The next message, or an empty one if none came in time."""
        return dict(json.loads(self.pipe.recv_bytes())) if self.pipe.poll(timeout) else {}

    def resident_bytes(self) -> int:
        return self._handle.memory_info().rss

    def cpu_seconds(self) -> float:
        times = self._handle.cpu_times()
        return times.user + times.system

    def cause_of_death(self) -> str:
        self._process.join(timeout=1)
        code = self._process.exitcode
        if code == -signal.SIGKILL:
            return "The fit's process was killed (SIGKILL), perhaps because the machine ran out of memory."
        if code is not None and code < 0:
            return f"The fit's process crashed on signal {-code} ({signal.strsignal(-code)})."
        return f"The fit's process ended unexpectedly, with exit code {code}."

    def kill(self) -> None:
        with suppress(psutil.NoSuchProcess):
            self._handle.kill()

    def close(self) -> None:
        self.kill()
        self.pipe.close()


class Nursery:
    """Keeps a process ready. The first takes as long as the fork server needs to warm up."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._idle: list[FitProcess] = []
        self._failed_starts = 0
        self._closed = False
        # The fork server is `python -c`, which would import from the working directory first.
        os.environ["PYTHONSAFEPATH"] = "1"
        threading.Thread(target=self._keep_one_ready, name="rsvr-nursery", daemon=True).start()

    def take(self, timeout: float) -> FitProcess | None:
        """A process, if one is ready in time. Raises ChildProcessError if none will start."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._idle, timeout):
                if self._failed_starts >= MAX_FAILED_STARTS:
                    raise ChildProcessError
                return None
            process = self._idle.pop()
            self._changed.notify_all()
        if process.pipe.poll():  # It has nothing to say yet, so it has died while waiting.
            process.close()
            return None
        return process

    def put(self, process: FitProcess) -> None:
        with self._changed:
            if self._closed or len(self._idle) >= MAX_IDLE:
                process.close()
            else:
                self._idle.append(process)
                self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            while self._idle:
                self._idle.pop().close()
            self._changed.notify_all()

    def _keep_one_ready(self) -> None:
        while not self._closed:
            process = self._start()
            with self._changed:
                if process:
                    self._failed_starts = 0
                    self.put(process)
                    self._changed.wait_for(lambda: not self._idle)
                else:
                    self._failed_starts += 1
                    self._changed.wait_for(lambda: self._closed, min(0.1 * self._failed_starts**2, 30))

    @staticmethod
    def _start() -> FitProcess | None:
        process = None
        try:
            process = FitProcess()
            process.receive(timeout=None)
        except DIED:
            logger.warning("a process for fits failed to start", exc_info=True)
            if process:
                process.close()
            return None
        return process
