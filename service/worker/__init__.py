"""Takes jobs from the queues, and runs each fit in a child process."""

import signal
import threading

from rsvr.service.logs import configure_logging
from rsvr.service.settings import Settings


def run_worker(settings: Settings) -> None:
    """Work until SIGTERM or SIGINT."""
    # Imported here, since the fits' processes load this package and have no use for a database.
    from rsvr.service.storage.migrate import open_database
    from rsvr.service.worker.worker import Worker

    configure_logging(settings.log_level)
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    with open_database(settings) as database, Worker(database, settings).running():
        stop.wait()
