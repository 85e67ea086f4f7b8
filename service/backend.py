"""Wires together everything under the HTTP layer."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from rsvr.service.common.background import every
from rsvr.service.jobs.signals import JobSignals
from rsvr.service.jobs.submitting import Jobs
from rsvr.service.jobs.worker import Worker
from rsvr.service.registry.cache import ModelCache
from rsvr.service.registry.versions import Registry
from rsvr.service.settings import Settings
from rsvr.service.storage.migrate import open_database

REFRESH_SECONDS = 0.25


@dataclass(frozen=True)
class Backend:
    settings: Settings
    jobs: Jobs
    registry: Registry


@contextmanager
def open_backend(settings: Settings, worker: bool = True) -> Iterator[Backend]:
    """Migrate the database and start the background threads. A process can hold one worker at a time."""
    with ExitStack() as stack:
        database = stack.enter_context(open_database(settings))
        cache, signals = ModelCache(database, settings), JobSignals()
        stack.enter_context(every(REFRESH_SECONDS, cache.follow_changes))
        wake = (
            stack.enter_context(Worker(database, settings, signals.notify).running()).wake if worker else None
        )
        yield Backend(
            settings, Jobs(database, cache, signals, settings, wake), Registry(database, cache, settings)
        )
