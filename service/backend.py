"""Wires together everything under the HTTP layer."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from rsvr.service.common.background import every
from rsvr.service.jobs.submitting import Jobs
from rsvr.service.jobs.worker import Worker
from rsvr.service.readers.pool import Readers
from rsvr.service.registry.cache import ModelCache
from rsvr.service.registry.versions import Registry
from rsvr.service.settings import Settings
from rsvr.service.storage.migrate import open_database

REFRESH_SECONDS = 0.25
_READERS_NEED = ("rsvr.service.api.app", "rsvr.core.training")


@dataclass(frozen=True)
class Backend:
    settings: Settings
    jobs: Jobs
    registry: Registry
    readers: Readers


@contextmanager
def open_backend(settings: Settings, worker: bool = True) -> Iterator[Backend]:
    """Migrate the database and start the background threads. A process can hold one worker at a time."""
    with ExitStack() as stack:
        database = stack.enter_context(open_database(settings))
        cache = ModelCache(database, settings)
        stack.enter_context(every(REFRESH_SECONDS, cache.follow_changes))
        jobs = Jobs(database, cache, settings)
        if worker:
            own_worker = Worker(database, settings, jobs.watchers.notify)
            jobs.wake_worker = stack.enter_context(own_worker.running()).wake
        readers = stack.enter_context(closing(Readers(settings, _READERS_NEED)))
        yield Backend(settings, jobs, Registry(database, cache), readers)
