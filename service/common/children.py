"""A child process that talks in JSON and bytes over a pipe, and is killed if it passes its limits."""

import json
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Literal

import psutil

StartMethod = Literal["forkserver", "spawn"]
Limit = Literal["time", "memory"]

DIED = (EOFError, OSError, psutil.Error)
"""What using a child raises once it is dead."""

_WATCH_SECONDS = 0.02
_START_SECONDS = 900  # The first start on a machine may have to compile.


def send(pipe: Connection, **message: object) -> None:
    pipe.send_bytes(json.dumps(message).encode())


def receive(pipe: Connection) -> dict[str, Any]:
    return dict(json.loads(pipe.recv_bytes()))


class Child:
    """The parent's handle. `serve` runs in the child, and sends one message when it is ready for work."""

    def __init__(self, serve: Callable[[Connection], None], start_method: StartMethod) -> None:
        # Children start as `python -c`, which would import from the working directory first.
        os.environ["PYTHONSAFEPATH"] = "1"
        context: Any = multiprocessing.get_context(start_method)
        self.pipe: Connection
        self.pipe, far_end = context.Pipe()
        with far_end:
            self._process = context.Process(target=_live, args=(serve, far_end))
            self._process.start()
        # Unlike multiprocessing's, this handle still works if the fork server dies.
        self._handle = psutil.Process(self._process.pid)
        self.pid = self._handle.pid
        self.passed: Limit | None = None
        """The limit for which it was killed."""

    def wait_until_ready(self) -> None:
        if not self.pipe.poll(_START_SECONDS):
            raise TimeoutError
        receive(self.pipe)

    def has_died_idle(self) -> bool:
        """An idle child has nothing to say, so any news is the end of its pipe."""
        try:
            return self.pipe.poll()
        except DIED:  # On Windows, looking into a pipe that has ended is an error.
            return True

    @contextmanager
    def limited(self, seconds: float, resident_bytes: float) -> Iterator[None]:
        """A thread keeps watch, so the limits hold while the block is stuck on a frozen child's pipe."""
        deadline, done = time.monotonic() + seconds, threading.Event()

        def watch() -> None:
            with suppress(psutil.Error):
                while not self.passed and not done.wait(_WATCH_SECONDS):
                    if time.monotonic() > deadline:
                        self.passed = "time"
                    elif self.resident_bytes() > resident_bytes:
                        self.passed = "memory"
            if self.passed:
                self.kill()

        watcher = threading.Thread(target=watch, name="rsvr-limits", daemon=True)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()

    def resident_bytes(self) -> int:
        return self._handle.memory_info().rss

    def cpu_seconds(self) -> float:
        times = self._handle.cpu_times()
        return times.user + times.system

    def exit_code(self) -> int | None:
        """Negative for a signal."""
        self._process.join(timeout=1)
        code: int | None = self._process.exitcode
        return code

    def kill(self) -> None:
        with suppress(psutil.NoSuchProcess):
            self._handle.kill()

    def close(self) -> None:
        self.kill()
        self.pipe.close()
        self.exit_code()  # which reaps it


def leave_signals_to_parent() -> None:
    """Ctrl-C and service managers signal the whole group. The parent decides what becomes of its children."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


def _live(serve: Callable[[Connection], None], pipe: Connection) -> None:
    leave_signals_to_parent()
    with suppress(OSError):  # If memory runs out, Linux should kill this process and not the service.
        Path("/proc/self/oom_score_adj").write_text("1000")
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):  # The parent has gone.
        serve(pipe)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
