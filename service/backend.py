"""Wires together everything under the HTTP layer."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from rsvr.service.background import every
from rsvr.service.cache import ModelCache
from rsvr.service.jobs import Jobs
from rsvr.service.registry import Registry
from rsvr.service.settings import Settings
from rsvr.service.signals import JobSignals
from rsvr.service.storage.migrate import open_database
from rsvr.service.worker.worker import Worker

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
