"""Which of a worker's jobs run now.

Two fits run at once, and a long one starts only beside a quick one. A job that was taken for quick
may turn out long. If two long fits then keep a quick job waiting, the later of them gives way.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

CAPACITY = 2


@dataclass(eq=False)
class Ticket:
    long: bool


class Slots:
    def __init__(self, cores: int) -> None:
        self._cores = cores
        self._changed = threading.Condition()
        self._waiting: list[Ticket] = []
        self._running: list[Ticket] = []

    @contextmanager
    def hold(self, ticket: Ticket) -> Iterator[None]:
        """Wait for a slot, and keep it until the block ends."""
        with self._changed:
            self._waiting.append(ticket)
            self._changed.wait_for(lambda: self._next() is ticket)
            self._waiting.remove(ticket)
            self._running.append(ticket)
            self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._running.remove(ticket)
                self._changed.notify_all()

    def threads_each(self) -> int:
        return max(1, self._cores // max(1, len(self._running)))

    def must_give_way(self, ticket: Ticket) -> bool:
        with self._changed:
            all_long = sum(running.long for running in self._running) == CAPACITY
            quick_waits = any(not waiting.long for waiting in self._waiting)
            return all_long and quick_waits and ticket is self._running[-1]

    def is_empty(self) -> bool:
        return not self._running and not self._waiting

    def wait_until_empty(self, timeout: float) -> None:
        with self._changed:
            self._changed.wait_for(self.is_empty, timeout)

    def _next(self) -> Ticket | None:
        if len(self._running) == CAPACITY:
            return None
        long_runs = any(running.long for running in self._running)
        return next((ticket for ticket in self._waiting if not (ticket.long and long_runs)), None)
