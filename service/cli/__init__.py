"""The `rsvr` command."""

import atexit
import gc
import sys

_OBJECTS_BETWEEN_COLLECTIONS = 500_000


def main() -> None:
    if not {"serve", "worker"}.intersection(sys.argv[1:2]):
        # A short command would spend a fifth of its time looking for garbage among the libraries' objects.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
    # httpx does without its own command line, which takes longer to import than all the rest of it.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]
    from rsvr.service.cli.commands import app

    app(prog_name="rsvr")
