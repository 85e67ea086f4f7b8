"""A command would spend a fifth of its start looking for garbage among the libraries' objects."""

import atexit
import gc

_USUAL, _RARELY = gc.get_threshold(), 500_000  # new objects between collections


def collect_rarely() -> None:
    gc.set_threshold(_RARELY)
    atexit.register(gc.freeze)


def collect_as_usual() -> None:
    """For a process that runs on, once it has imported what it needs."""
    gc.freeze()
    gc.set_threshold(*_USUAL)
