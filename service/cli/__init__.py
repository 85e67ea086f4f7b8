"""The `rsvr` command."""

import sys

from rsvr.service.cli.garbage import collect_rarely


def main() -> None:
    collect_rarely()
    # httpx does without its own command line, which takes longer to import than all the rest of it.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]
    from rsvr.service.cli.commands import app

    app(prog_name="rsvr")
