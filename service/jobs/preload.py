"""What is done once, before any fit: by the fork server for its children, or by a spawned process."""

import gc
import os
import threading

from rsvr.service.common.children import leave_signals_to_parent
from rsvr.service.common.logs import configure_logging


def _exit_with_parent(parent: int, warm: threading.Event) -> None:
    """The fork server notices its parent's death by itself, but not while numba is still compiling."""
    while not warm.wait(0.2):
        if os.getppid() != parent:
            os._exit(0)


def _warm_up() -> None:
    from rsvr.core.common.parallel import cpu_quota
    from rsvr.service.jobs.slots import CAPACITY

    # polars sizes its pool once, so it gets the share that a fit can always count on.
    os.environ["POLARS_MAX_THREADS"] = str(max(1, cpu_quota() // CAPACITY))

    gc.disable()  # imports make many objects and no garbage
    import rsvr.service.jobs.fit_loop  # noqa: F401
    from rsvr.core.training import warm_up

    warm_up()
    gc.freeze()  # Otherwise each child's collector would copy the pages that they share.
    gc.enable()


def _prepare() -> None:
    leave_signals_to_parent()
    configure_logging("warning")
    warm = threading.Event()
    watcher = threading.Thread(target=_exit_with_parent, args=(os.getppid(), warm), daemon=True)
    watcher.start()
    try:
        _warm_up()
    finally:
        warm.set()
        watcher.join()


_prepare()
