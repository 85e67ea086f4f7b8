"""Following jobs. However many watch, one query polls for them all."""

import asyncio
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress

from rsvr.service.common.refusals import Unavailable
from rsvr.service.common.views import Job

POLL_SECONDS = 0.2  # For changes that other processes make.
_WOKEN_AT_ONCE = 8  # Other requests get their turn between so many watchers.


class Watch:
    def __init__(self, job: Job) -> None:
        self.job = job
        self._changed = asyncio.Event()

    def update(self, job: Job) -> None:
        self.job = job
        self._changed.set()

    async def change(self, seconds: float) -> bool:
        """Wait until `job` changes, and tell whether it did in time. An outage only delays that."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._changed.wait()
        changed = self._changed.is_set()
        self._changed.clear()
        return changed


class Watchers:
    def __init__(self, fetch: Callable[[Collection[str]], list[Job]]) -> None:
        self._fetch = fetch
        self._by_job: dict[str, set[Watch]] = {}
        self._poller: asyncio.Task[None] | None = None
        self._due = asyncio.Event()

    @contextmanager
    def watch(self, job: Job) -> Iterator[Watch]:
        if self._poller is None or self._poller.done():
            self._due = asyncio.Event()
            self._poller = asyncio.create_task(self._poll())
        if job.id not in self._by_job:
            self._due.set()  # A quick job may have ended since it was read.
        self._by_job.setdefault(job.id, set()).add(watch := Watch(job))
        try:
            yield watch
        finally:
            self._by_job[job.id].remove(watch)
            if not self._by_job[job.id]:
                del self._by_job[job.id]

    def notify(self, job_id: str) -> None:
        """From any thread: this process has changed the job, so poll now."""
        if job_id in self._by_job and self._poller:
            with suppress(RuntimeError):  # The loop has just closed.
                self._poller.get_loop().call_soon_threadsafe(self._due.set)

    async def _poll(self) -> None:
        while self._by_job:
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._due.wait()
            self._due.clear()
            # A watch that begins during the query may know a later state than that gives.
            watched = {id: list(watches) for id, watches in self._by_job.items()}
            with suppress(Unavailable):
                jobs = await asyncio.to_thread(self._fetch, watched.keys())
                behind = [(watch, job) for job in jobs for watch in watched[job.id] if _differ(watch, job)]
                for number, (watch, job) in enumerate(behind):
                    watch.update(job)
                    if number % _WOKEN_AT_ONCE == 0:
                        await asyncio.sleep(0)


def _state(job: Job) -> tuple[str, int, str, float]:
    return job.status, job.attempts, job.progress.stage, job.progress.fraction


def _differ(watch: Watch, job: Job) -> bool:
    return _state(watch.job) != _state(job)
