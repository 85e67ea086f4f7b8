"""Wakes the coroutines that wait for a job as soon as a thread of this process changes it."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress


class JobSignals:
    def __init__(self) -> None:
        self._waiters: dict[asyncio.Event, tuple[str, asyncio.AbstractEventLoop]] = {}

    @contextmanager
    def subscribe(self, job_id: str) -> Iterator[asyncio.Event]:
        changed = asyncio.Event()
        self._waiters[changed] = job_id, asyncio.get_running_loop()
        try:
            yield changed
        finally:
            del self._waiters[changed]

    def notify(self, job_id: str) -> None:
        for changed, (wanted, loop) in self._waiters.copy().items():
            if wanted == job_id:
                with suppress(RuntimeError):  # The loop has just closed.
                    loop.call_soon_threadsafe(changed.set)
