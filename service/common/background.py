"""Chores that repeat in the background, whatever happens to the database."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rsvr.service.common.refusals import Unavailable

logger = logging.getLogger(__name__)


@contextmanager
def every(seconds: float, chore: Callable[[], object]) -> Iterator[None]:
    """Run `chore` in a thread of its own, at once and then after each pause, until the block ends."""
    done = threading.Event()
    name = chore.__name__.strip("_")

    def repeat() -> None:
        failing = False
        while not done.is_set():
            try:
                chore()
            except Unavailable as error:
                if not failing:
                    logger.warning("database unavailable", extra={"chore": name, "reason": str(error)})
                failing = True
            except Exception:
                logger.exception("chore failed", extra={"chore": name})
            else:
                if failing:
                    logger.info("database available again", extra={"chore": name})
                failing = False
            done.wait(seconds)

    thread = threading.Thread(target=repeat, name=f"rsvr-{name}", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join(timeout=1)  # One that is waiting for the database must not hold up the exit.
