"""Keeps reader processes, and gives each task a share of memory and time that suits its size."""

import signal
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Protocol

from rsvr.core.common.errors import InputError, TooLargeError
from rsvr.service.common.children import DIED, Child, receive, send
from rsvr.service.common.refusals import Unavailable
from rsvr.service.readers import read_loop
from rsvr.service.settings import GIB, Settings

Task = Callable[..., Sequence[bytes]]
"""A function at the top of a module, from `Limits` and some bytes to some bytes."""

# Real workbooks and packed tables take up to about a hundred times their size. A file that needs
# far more is refused early, and not after it has filled all that a large upload may.
_LEAST_BYTES, _BYTES_PER_BYTE = GIB, 500
_LEAST_SECONDS, _SECONDS_PER_BYTE = 30, 1e-5
_MOST_KEPT_BYTES = GIB // 2  # A reader that holds on to more is replaced.
_STARTS = 3
_ABORTED = (-signal.SIGABRT, 0xC0000409)  # as Rust does when it cannot allocate; the second is Windows' code


class Pieces(Protocol):
    """Bytes that need not all be in memory."""

    def __len__(self) -> int: ...

    def pieces(self) -> Iterable[bytes]: ...


class _Reader(Child):
    idle_bytes = 0

    def take(self, **order: object) -> None:
        if not self.idle_bytes:
            self.wait_until_ready()
            self.idle_bytes = self.resident_bytes()
        send(self.pipe, **order)


class Readers:
    """It starts a process for each task that runs at once, so callers bound their number."""

    def __init__(self, settings: Settings, preload: Sequence[str] = ()) -> None:
        """A reader imports the modules in `preload` before it is given a task."""
        self._settings = settings
        self._serve = partial(read_loop.serve, preload)
        self._lock = threading.Lock()
        self._idle: list[_Reader] = []
        self._all: set[_Reader] = set()
        self._keeps_one = self._closed = False

    def start_one(self) -> None:
        """Ahead of need; and from now on, another whenever none is left."""
        self._keeps_one = True
        self._idle.append(self._start())

    def run(
        self, task: Task, *inputs: bytes | Pieces, on_size: Callable[[int], None] = lambda size: None
    ) -> list[bytes]:
        """The task's outputs. `on_size` hears of their size before they arrive, and may refuse them."""
        sizes = list(map(len, inputs))
        memory = min(self._settings.memory_share, _LEAST_BYTES + _BYTES_PER_BYTE * sum(sizes))
        seconds = min(self._settings.read_time_limit, _LEAST_SECONDS + _SECONDS_PER_BYTE * sum(sizes))
        name = f"{task.__module__}:{task.__qualname__}"
        for _ in range(_STARTS):
            reader, taken, reusable = self._next(), False, False
            try:
                reader.take(task=name, limits=asdict(self._settings.limits), sizes=sizes)
                with reader.limited(seconds, reader.idle_bytes + memory):
                    taken = receive(reader.pipe)["taken"]
                    for part in inputs:
                        for piece in read_loop.pieces_of(part) if isinstance(part, bytes) else part.pieces():
                            reader.pipe.send_bytes(piece)
                    reply = receive(reader.pipe)
                    on_size(sum(reply.get("sizes", ())))
                    outputs = read_loop.receive_parts(reader.pipe, reply.get("sizes", []))
                kept = reader.resident_bytes() - reader.idle_bytes
                reusable = not reader.passed and kept < min(_MOST_KEPT_BYTES, memory / 2)
            except DIED:
                if not taken or self._closed:  # It died while it waited, through no fault of this task.
                    continue
                reply = {"kind": reader.passed or ("memory" if reader.exit_code() in _ABORTED else "killed")}
            finally:
                self._release(reader, reusable)
            if "kind" in reply:
                raise _refusal(reply["kind"], reply.get("error", ""), memory, seconds)
            return outputs
        raise Unavailable("The service cannot start a process to read the data; see its log.")

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for reader in self._all:
                reader.kill()
            while self._idle:
                self._idle.pop().close()

    def _next(self) -> _Reader:
        with self._lock:
            if self._idle:
                return self._idle.pop()
        return self._start()

    def _start(self) -> _Reader:
        with self._lock:
            if self._closed:
                raise Unavailable("The service is stopping.")
            try:
                self._all.add(reader := _Reader(self._serve, "spawn"))
            except DIED as error:
                raise Unavailable(f"The service cannot start a process to read the data: {error}.") from None
            return reader

    def _release(self, reader: _Reader, reusable: bool) -> None:
        if reusable:
            self._idle.append(reader)
            return
        reader.close()
        with self._lock:
            self._all.remove(reader)
        if self._keeps_one and not self._all:
            with suppress(Unavailable):
                self.start_one()


def _refusal(kind: str, message: str, memory: float, seconds: float) -> Exception:
    way_out = "A packed file that is within the other limits may be sent as plain CSV."
    return {
        "input": InputError(message),
        "size": TooLargeError(message),
        "memory": TooLargeError(
            f"Reading the data passed the memory limit of {memory / 2**20:,.0f} MiB, which follows from "
            f"its size and RSVR_API_MEMORY_LIMIT. {way_out}"
        ),
        "killed": Unavailable(
            "The process that read the data was killed, perhaps because the machine ran out of memory."
        ),
        "time": TooLargeError(
            f"Reading the data passed the time limit of {round(seconds, 1):,g} seconds, which follows from "
            f"its size and RSVR_READ_TIME_LIMIT. {way_out}"
        ),
    }.get(kind, RuntimeError("The reader failed, and has logged why."))
