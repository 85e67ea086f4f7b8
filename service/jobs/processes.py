"""The processes that fits run in. Each runs one at a time, and they are started ahead of need."""

import logging
import multiprocessing
import signal
import threading
from multiprocessing.connection import Connection

from rsvr.service.common.children import DIED, Child, StartMethod

logger = logging.getLogger(__name__)

MAX_IDLE = 3
MAX_FAILED_STARTS = 3

_PRELOAD = "rsvr.service.jobs.preload"
_SIGKILL = 9  # Windows has no name for it.


def _serve(pipe: Connection) -> None:
    import rsvr.service.jobs.preload  # noqa: F401  # A fork server has done this already.
    from rsvr.service.jobs.fit_loop import Fitting  # The worker itself needs no numerics.

    Fitting(pipe).run()


def cause_of_death(process: Child) -> str:
    code = process.exit_code()
    if code == -_SIGKILL:
        return "The fit's process was killed (SIGKILL), perhaps because the machine ran out of memory."
    if code is not None and code < 0:
        return f"The fit's process crashed on signal {-code} ({signal.strsignal(-code)})."
    return f"The fit's process ended unexpectedly, with exit code {code}."


class Nursery:
    """Keeps a process ready. The first takes as long as the numerics need to warm up."""

    def __init__(self, start_method: StartMethod) -> None:
        self._start_method = start_method
        self._changed = threading.Condition()
        self._idle: list[Child] = []
        self._starting: Child | None = None
        self._failed_starts = 0
        self._closed = False
        if start_method == "forkserver":
            # A child imports the main script again, which is quick if the command line is loaded already.
            multiprocessing.set_forkserver_preload([_PRELOAD, "rsvr.service.cli"])
        threading.Thread(target=self._keep_one_ready, name="rsvr-nursery", daemon=True).start()

    @property
    def is_barren(self) -> bool:
        """Whether processes keep failing to start."""
        return self._failed_starts >= MAX_FAILED_STARTS

    def take(self, timeout: float) -> Child | None:
        """A process, if one is ready in time. Raises ChildProcessError if none will start."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._idle, timeout):
                if self.is_barren:
                    raise ChildProcessError
                return None
            process = self._idle.pop()
            self._changed.notify_all()
        if process.has_died_idle():
            process.close()
            return None
        return process

    def put(self, process: Child) -> None:
        with self._changed:
            if self._closed or len(self._idle) >= MAX_IDLE:
                process.close()
            else:
                self._idle.append(process)
                self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            if self._starting:
                self._starting.kill()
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

    def _start(self) -> Child | None:
        process = None
        try:
            process = self._starting = Child(_serve, self._start_method)
            if self._closed:
                process.kill()
            process.wait_until_ready()
        except DIED as error:
            if process:
                process.close()
            if self._closed:
                return None
            logger.warning("a process for fits failed to start", exc_info=True)
            if isinstance(error, FileNotFoundError):
                # The fork server's socket has gone with the temporary folder's contents. Spawning needs none.
                self._start_method = "spawn"
            return None
        finally:
            self._starting = None
        return process
